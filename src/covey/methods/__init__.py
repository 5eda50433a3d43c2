"""The clustering methods, which map arrays to an immutable `FitResult`. `core` has their shared code."""
