"""Transformer blocks that multiply in 8-bit integers, through oneDNN on x86.

A few of CLIP's channels are far larger than the rest, and rounding to their scale would erase
the others. A rotation spreads them over many channels, and its inverse goes into the weights, so
the function is the same and no calibration pictures are needed (the idea of QuaRot). No scale is
shared between tokens, so a picture's vector doesn't depend on what else is in the batch. A
passage's does a little: texts share their attention's sums, whose last bit can tip a rounding.
"""
