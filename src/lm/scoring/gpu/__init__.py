"""Scoring on a GPU: fused Triton kernels, and a plain torch backend that checks them."""
