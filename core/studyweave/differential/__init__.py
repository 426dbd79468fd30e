"""Every gene's effect in each study and over them all, by a plugin's methods."""
