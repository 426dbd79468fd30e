"""Each gene's effect within a study, and its pooling over studies."""
