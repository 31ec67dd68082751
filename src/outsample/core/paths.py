"""The columns of a path row, as the Winton competition named them: two hours of minutes in, 62 returns out."""

MINUTES_SEEN, MINUTES = 120, 180

PAST_DAYS = ("Ret_MinusTwo", "Ret_MinusOne")
PATH = tuple(f"Ret_{minute}" for minute in range(2, MINUTES_SEEN + 1))
INTRADAY = tuple(f"Ret_{minute}" for minute in range(MINUTES_SEEN + 1, MINUTES + 1))
DAILY = ("Ret_PlusOne", "Ret_PlusTwo")
TARGETS = (*INTRADAY, *DAILY)
WEIGHTS = {"Weight_Intraday": INTRADAY, "Weight_Daily": DAILY}
