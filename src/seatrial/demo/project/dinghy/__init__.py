"""A very small machine-learning framework."""

from dinghy.data import spirals
from dinghy.matrix import Matrix
from dinghy.network import Network

__all__ = ["Matrix", "Network", "spirals"]
