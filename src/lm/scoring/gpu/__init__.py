"""Scoring on a GPU: fused Triton kernels, over a plain torch path that checks them."""
