"""Running work in other processes, on this machine or on a Ray cluster.

A worker holds one object and calls its methods as it is asked to (`host.py`). `processes.py` and
`actors.py` are the two ways to get workers. `parallel.py` and the vectors are their users.
"""
