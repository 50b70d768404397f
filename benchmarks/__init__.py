"""Speed and memory, measured side by side in one run. Each benchmark writes its tables to results/benchmarks/."""
