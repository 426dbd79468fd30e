"""Cox regression for every gene, and the components that Jiang et al. regress on."""
