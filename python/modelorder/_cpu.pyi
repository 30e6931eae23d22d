built: str
has_avx2: bool
