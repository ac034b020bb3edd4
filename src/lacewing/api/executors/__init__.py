"""Work on other processes and machines: the chains of one fit, or many fits."""
