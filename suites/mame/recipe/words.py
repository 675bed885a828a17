"""The words, names and numbers that conversations are made of."""

from random import Random

# fmt: off
CAPITALS = {
    "France": "Paris", "Japan": "Tokyo", "Italy": "Rome", "Spain": "Madrid", "Germany": "Berlin", "Egypt": "Cairo",
    "Kenya": "Nairobi", "Peru": "Lima", "Canada": "Ottawa", "Norway": "Oslo", "Portugal": "Lisbon", "Austria": "Vienna",
    "Greece": "Athens", "Ireland": "Dublin", "Poland": "Warsaw", "Chile": "Santiago", "Cuba": "Havana",
    "Thailand": "Bangkok", "Vietnam": "Hanoi", "Sweden": "Stockholm", "Finland": "Helsinki", "Ghana": "Accra",
    "China": "Beijing", "Australia": "Canberra",
}
CITIES = [
    *CAPITALS.values(), "London", "New York", "San Francisco", "Kyoto", "Osaka", "Zürich", "São Paulo", "東京",
    "Kraków", "Boston", "Seoul",
]
# fmt: on
COMMON = """
    the a an and or but of to in on at for with from by is are was will can not this that my your our old new small
    large red green blue quiet bright slow fast warm cold tree pine maple moss stone water leaf root branch pot garden
    river cloud rain wind light morning night table window door book letter train road bridge market bread tea apple
    milk cat dog bird fish horse grows falls moves opens closes reads writes finds keeps brings needs likes sees meets
    report meeting budget plan team server model test result file note idea story poem explain why how what when where
    who tell me about write please history music science world people time year work life code
""".split()  # noqa: SIM905
OTHER_SCRIPTS = ["盆栽", "こんにちは", "🌳", "🙂", "привет"]
# What a server has to escape, or to hold back until a character is whole.
AWKWARD = ["café", "naïve", *OTHER_SCRIPTS, "größer", "a<b", "x&y", '"quoted"', "50%", "C:\\tmp", "it's"]


def syllable(rng: Random) -> str:
    return rng.choice("bcdfghjklmnprstvwz") + rng.choice("aeiou") + rng.choice(["", "", "n", "r", "l", "s"])


def coined(rng: Random) -> str:
    """A word that cannot be learnt by heart, and so has to be copied from the prompt."""
    return "".join(syllable(rng) for _ in range(rng.randint(2, 3)))


def common(rng: Random) -> str:
    return rng.choice(COMMON)


def word(rng: Random) -> str:
    chance = rng.random()
    if chance < 0.04:
        return rng.choice(AWKWARD)
    if chance < 0.12:
        return coined(rng)
    if chance < 0.15:
        return str(rng.randint(0, 999))
    return common(rng)


def phrase(rng: Random, min_words: int = 2, max_words: int = 6) -> str:
    return " ".join(word(rng) for _ in range(rng.randint(min_words, max_words)))


def name(rng: Random) -> str:
    return coined(rng).title()


def city(rng: Random) -> str:
    return rng.choice(CITIES) if rng.random() < 0.7 else name(rng)


def number(rng: Random) -> int:
    return rng.randint(0, 10 ** rng.randint(1, 4))


def decimal(rng: Random) -> float:
    return round(rng.uniform(-20, 500), rng.randint(1, 2))


def date(rng: Random) -> str:
    return f"{rng.randint(2024, 2031)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"


def time_of_day(rng: Random) -> str:
    return f"{rng.randint(0, 23):02}:{rng.randint(0, 59):02}"


def path(rng: Random) -> str:
    return f"{common(rng)}/{coined(rng)}.{rng.choice(['txt', 'md', 'json'])}"


def one_or_two_lines(rng: Random) -> str:
    return phrase(rng) + ("\n" + phrase(rng) if rng.random() < 0.3 else "")
