"""What every package needs: errors, checks, output, threads, kernels and results' pieces."""
