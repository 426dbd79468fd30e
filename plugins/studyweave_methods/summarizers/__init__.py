"""Methods that turn the probes of raw arrays into a value for each probe set."""
