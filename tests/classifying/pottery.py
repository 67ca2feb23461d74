"""A small thesaurus, and descriptions to go with it."""

LABELS = ["porcelain", "earthenware", "glass"]
BASE = "http://example.org/"
THESAURUS = f"""
@prefix skos: <http://www.w3.org/2004/02/skos/core#> . @prefix : <{BASE}> .
:porcelain skos:prefLabel "Porcelain"@en, "Porzellan"@de ; skos:altLabel "bone china"@en .
:earthenware skos:prefLabel "Earthenware"@en ; skos:definition "Clay fired at a low heat."@en .
:tin skos:prefLabel "Tin-glazed ware"@en ; skos:broader :earthenware .
:delft skos:prefLabel "Delftware"@en ; skos:broader :tin .
:glass skos:prefLabel "Blown glass"@en .
"""
TEXTS = ["A teapot of bone china.", "Two Delftware tiles", "Gift of the estate, 1921", "glass jug"]
EXPECTED = ["porcelain", "earthenware", "", "glass"]


def write_thesaurus(folder):
    (folder / "pots.ttl").write_text(THESAURUS)
    return folder / "pots.ttl"


def best(answers):
    return [answer.predictions[0].label if answer.predictions else "" for answer in answers]
