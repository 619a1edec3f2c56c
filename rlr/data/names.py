"""What a column's name says of it, where its cells cannot tell.

A dose may run from 1 to 30, as a row's number does. The patterns match a name's `words`.
"""

import re

# Things of which a table may hold several rows each.
UNITS = (
    "subject|patient|person|participant|individual|respondent|student|customer|client|user|account|"
    "employee|player|speaker|animal|firm|company|site|clinic|hospital|"
    "centre|center|store|shop|farm|device|machine|session|batch|cluster"
)
_RECORDS = "cust|emp|member|case|sample|record|row|obs|order|invoice|ticket|policy|claim|loan"
_MEASURES = (
    "time|timestamp|date|year|quarter|month|week|day|doy|hour|minute|second|period|step|age|"
    "rank|position|dose|size|count|amount|balance|price|cost|income|salary|score|length|height|"
    "weight|depth|distance|area|temperature|pressure|speed|frequency|wavelength|angle|bearing|"
    "direction|dir"
)


def words(name: str) -> str:
    """Return "day of year" for DayOfYear or day_of_year."""
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).lower()


def names_a_measurement(name: str) -> bool:
    return bool(re.search(rf"\b({_MEASURES})s?\b", words(name)) or re.fullmatch(r"[txyz]\d*", name))


def names_an_id(name: str) -> bool:
    """Such as id, PatientID, custid or id_client, but not id_score."""
    if re.search(rf"\b({UNITS}|{_RECORDS})?(id|key|[ug]uid)$", words(name)):
        return True
    return words(name).startswith("id ") and not names_a_measurement(name)


def names_a_record(name: str) -> bool:
    """Such as customer, invoice_no or zip, but not spend_per_customer or Reynolds_number."""
    numbered = rf"({UNITS}|{_RECORDS}|serial|phone) ?(no|nr|num|number)"
    coded = "code|zip|zipcode|postcode|serial|phone|seqn"
    return re.search(rf"^({UNITS})$|\b({numbered}|{coded})$", words(name)) is not None
