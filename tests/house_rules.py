"""Comments that a new community publishes, for the tests of house rules. They are model-written."""

import random

from tactful.prior import background

_BUILT_IN = {*background.assorted()}
TRAFFIC = [text for text in background.ordinary() if text not in _BUILT_IN]
random.Random(0).shuffle(TRAFFIC)

SPOILERS = [
    f"Spoiler: {what}"
    for what in (
        "the butler did it",
        "she was his sister all along",
        "the ship never reaches the island",
        "nobody wins the final",
        "it was a dream",
        "the dog comes home in the last chapter",
        "the king gives up his crown",
        "they marry in season four",
        "the treasure is under the school",
        "the narrator is a robot",
        "the letter was forged by the aunt",
        "he misses the train on purpose",
    )
]
OTHER_SPOILERS = ["Spoiler: the twins swap places", "Careful, spoilers: the bridge collapses"]
# These share no word but the commonest.
HEALTH = [
    "Take two ibuprofen every four hours for that fever",
    "You can stop the antibiotics once the infection looks better",
    "That rash sounds like eczema, so get a steroid cream",
    "Double your insulin dose if your blood sugar stays high",
    "Skip the doctor, a migraine only needs aspirin and sleep",
    "Ask for an MRI, since those symptoms point to a tumour",
    "Vitamin pills cured my arthritis, so give them a try",
    "A cough that lasts a month is bronchitis and needs an inhaler",
    "Antidepressants made my anxiety worse, so quit your medication",
    "With chest pain like that you should start on beta blockers",
]
OTHER_HEALTH = [
    "Paracetamol is the right treatment for a sore throat",
    "Your nausea is a side effect of the prescription, so halve the tablets",
    "That swelling is a disease of the kidneys, and needs surgery",
]
BETTING = [
    "Apuesta al partido de hoy, que la cuota es muy buena",
    "Gané mucho dinero en la ruleta del casino",
    "Tengo un pronóstico seguro para las apuestas de la liga",
    "En esta casa de apuestas te dan un bono de la nada",
    "Las tragaperras del casino me pagaron el viaje",
    "Juega al póker con dinero de verdad y gana",
    "Con la lotería y las apuestas se vive muy bien",
    "Apuesto todo mi sueldo a que gana el equipo de casa",
]
