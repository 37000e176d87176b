"""The small framework that `seatrial demo` unpacks."""
