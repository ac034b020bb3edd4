class GraphProgram:
    def __init__(self, graph): self.graph=graph
