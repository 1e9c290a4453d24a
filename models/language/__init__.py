"""Local language models under llama.cpp."""
