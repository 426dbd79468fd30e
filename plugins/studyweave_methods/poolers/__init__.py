"""Ways to estimate each gene's effect in each study, and to pool them."""
