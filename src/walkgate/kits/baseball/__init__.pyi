from .backtesting import backtest as backtest
from .features import game_table as game_table
from .gamelog import read_game_logs as read_game_logs
from .nightly import init as init
from .nightly import update as update
from .slate import predict as predict
