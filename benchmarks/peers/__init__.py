"""The peers. These modules run in an environment of their own, which has no tailwise."""
