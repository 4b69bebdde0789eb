"""Where the kit's pages and files are."""

SLATE_PATH, GAME_PATH = "/baseball", "/baseball/game"
GAMES_FILE = "kits/baseball/games.parquet"
"""In a project's folder. It is what makes a baseball project."""
