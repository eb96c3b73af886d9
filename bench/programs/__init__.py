"""Row programs for benchmarks, written op by op as a front end would, and their timing."""
