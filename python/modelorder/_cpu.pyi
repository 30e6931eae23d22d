runnable: str
