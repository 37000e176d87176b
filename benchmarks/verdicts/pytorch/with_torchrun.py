import torch
from common import FRAMEWORK_PIECES, FRAMEWORK_STEPS, Net, batches, trainer

torch.distributed.init_process_group("gloo")
data = batches()[:FRAMEWORK_STEPS]
step = trainer(torch.nn.parallel.DistributedDataParallel(Net(FRAMEWORK_PIECES)))
for number, batch in enumerate(data, start=1):
    print(f"[rank {torch.distributed.get_rank()}] step={number} loss={step(*batch):.4f}")
# The ranks end together, and free the model before its process group.
torch.distributed.barrier()
del step
torch.distributed.destroy_process_group()
