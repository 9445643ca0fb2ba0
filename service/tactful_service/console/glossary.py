"""What the console's own words mean, for the pages that use them."""

WORDS = {
    "toxic": "Against your community's rules, in any way. Spam is toxic too.",
    "risk": "How likely Tactful thinks it is that a comment is toxic.",
    "urgent": "It may be a threat, or somebody at risk. Look at it first.",
    "held": "It is not shown until a moderator decides.",
    "audit": "It was picked at random, so that your verdict shows how often Tactful is wrong.",
    "precedent": "A person has judged the same text before, and that verdict holds for its copies.",
}
VIEWS = {
    "all": ("All", ""),
    "urgent": ("Urgent", "These may be threats, or from somebody at risk, or replies to such."),
    "held": ("Held", "These are not shown until a moderator decides."),
    "reported": ("Reported", "Readers have reported these."),
    "appealed": ("Appealed", "Their authors ask for a second look."),
    "withheld": ("Withheld", "Tactful has withheld these. Publish any that it got wrong."),
    "teaching": ("Worth teaching", "Tactful is least sure of these, so it learns most from them."),
    "audits": ("Audits", "These were picked at random. Judge each, also where Tactful was right."),
}
