"""What the words in a column's name usually mean."""

import re

from nnlogit_cli.text import fold

Words = tuple[str, ...]


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


CHOICE = _set("choice chosen chose choose selected selection pick picked decision pref choix wahl")
RANK = _set("rank ranks ranking ranked")
COUNT = _set("n count counts riders passengers trips sales units quantity qty volume")
OUTCOME = _set("y mode response outcome answer target label depvar bought purchase accept vote")
ALTERNATIVE = _set(
    "alt alts altid altnum alternative alternatives option opt mode product brand concept"
)
PERSON = _set(
    "person pers respondent resp individual indiv subject participant household hh user customer "
    "consumer panel pid hhid persid personid respid userid"
)
CASE = _set(
    "case caseid chid obs obsid observation task set situation question scenario trip market"
)
ID = _set("id no nr num number key index idx row rownames unnamed code")
PLACE = _set("zip zipcode postcode zone taz dtaz otaz origin dest destination")
DATE = _set("date year month day timestamp")
AVAILABLE = _set("av avl avail available availability offered has")
WEIGHT = _set("weight weights wt wgt pweight expansion")
WHOLE = _set("total tot")

COST = _set("cost costs co tc price fare fee toll charge invc")
TIME = _set("time times tt dur duration ivt ivtt ovt ovtt invt minutes")
DISTANCE = _set("distance dist km miles")
GENERALISED = _set("gc gcost gencost generalised generalized")
BURDEN = COST | TIME | DISTANCE | _set("wait waiting headway delay transfers changes interchanges")
BENEFIT = _set("freq frequency quality rating")
MEASURE = BURDEN | BENEFIT
AMOUNT = MEASURE | _set(
    "age income inc hinc size count cars children kids years ownership hours people length"
)

SYNONYMS = (
    _set("car auto drive"),
    _set("pt transit"),
    _set("bike bicycle cycle"),
    _set("walk foot"),
    _set("train rail"),
    _set("air plane"),
)


def words(name: str) -> Words:
    """`price.car`, `priceCar` and `PRICE_CAR` all give (price, car); `time1` gives (time, 1)."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return tuple(re.findall(r"\d+|[^\W\d_]+", fold(spaced)))


def forms(word: str) -> set[str]:
    """The word, and its form in -ing: drive and driving."""
    return {word, f"{word.removesuffix('e')}ing"} if len(word) > 2 else {word}


def is_amount(name: Words) -> bool:
    """Also where the word closes a longer one, as in hhsize."""
    endings = tuple(known for known in AMOUNT if len(known) > 3)
    return any(word in AMOUNT or word.endswith(endings) for word in name)


def is_id(name: Words) -> bool:
    return bool(name) and (name[-1] == "id" or set(name) - {"0", "n", "sys"} <= ID | PERSON | CASE)
