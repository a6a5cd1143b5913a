"""The memory for grey and colour images, embeddings and other numeric arrays."""
