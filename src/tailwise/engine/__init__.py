"""The pipeline that both jobs share, and its members. It sees arrays, never frames."""
