"""The LangGraph graph: classify, rag, human, reply."""
