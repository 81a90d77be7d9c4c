"""Generate grammatical but meaningless English, to teach the demo model common words and sentence shapes."""

import re
from random import Random

NOUNS = """account age air amount angle animal answer area arm bag ball bank basket beach bed bell bird block board boat
body bone book bottle box branch bridge brother building car card case cause centre chain chair chance change chapter
choice circle class clock cloud coast coat colour column copy corner cost course cup curve day degree desk difference
direction distance doctor dog door edge effect egg end engine error evening example eye face fact farm farmer field
figure file finger fire floor flower forest form friend fruit game garden gate ground group hand head heart hill hole
horse hour house idea island job key kind kitchen lake lamp land language layer lesson letter level light line list
machine map mark market meal measure message method mile mind minute mistake model moment month moon morning mountain
name needle night note number object ocean office order page pair paper part path pattern person picture piece place
plan plant plate point pool price problem program purpose question range reader reason record region report result ring
river road rock roof room root rope row rule scale school sea season seat seed sentence shape sheet ship shop shore side
sign size sound source space spring square star station step stone store storm stream street student subject summer sun
surface system table teacher test thing thread ticket time tool top tower town track train tree valley value village
visitor voice wall wave way week wheel window wing winter wire word worker world writer year""".split()
MASS_NOUNS = """water air heat light rain snow ice sand soil salt sugar milk food wood glass iron oil steam smoke dust
grass work time money music history science memory data energy weather land paper noise information people""".split()
VERBS = """add allow answer appear arrange ask avoid believe boil burn call change check clean climb close
collect compare contain cook cool count cover cross decide depend describe divide explain fail fill finish fix fold
follow form gather happen help improve include join jump learn lift like list live look lower mark measure melt mix move
need notice offer open pass pick place point pour press produce protect pull push raise reach record remain
remember remove repeat replace rest return roll save serve settle share show solve sort start stay store stretch
suggest support test touch turn use visit wait walk want wash watch work""".split()
# Base, past tense and past participle.
IRREGULAR = [forms.split("/") for forms in """begin/began/begun break/broke/broken bring/brought/brought
build/built/built buy/bought/bought catch/caught/caught choose/chose/chosen come/came/come cut/cut/cut draw/drew/drawn
fall/fell/fallen feel/felt/felt find/found/found get/got/got give/gave/given go/went/gone grow/grew/grown
hear/heard/heard hide/hid/hidden hold/held/held keep/kept/kept know/knew/known lead/led/led leave/left/left
lose/lost/lost make/made/made mean/meant/meant meet/met/met put/put/put read/read/read rise/rose/risen run/ran/run
say/said/said see/saw/seen sell/sold/sold send/sent/sent set/set/set stand/stood/stood take/took/taken tell/told/told
think/thought/thought write/wrote/written""".split()]
ADJECTIVES = """bad best better big black blue bright broad busy careful certain cheap clear close cold common complete
dark deep different difficult dry early easy empty equal fair far fast fine first flat free fresh full good great green
grey hard heavy high hot important large larger last late light likely little long longer loose low main modern narrow
natural near new next old open other perfect plain poor possible quick quiet ready real red rich right rough round safe
same second sharp short simple single slow small smaller smooth soft steady straight strange strong sweet tall thick
thin true useful usual warm weak wet white whole wide wild wrong young""".split()
WORDS = {
    "noun": NOUNS,
    "mass": MASS_NOUNS,
    "adjective": ADJECTIVES,
    "one": ["the"] * 14 + ["a"] * 8 + "each every this that its their one another no any your his her our".split(),
    "many": "the the the the these those some many most all two three four ten several its their other few".split(),
    "preposition": """of of of of of of in in in in to to to on on for for with with at at from from by by into over
        under through between across before after near behind without against about along towards around""".split(),
    "adverb": """also always never often only still usually slowly quickly nearly almost then soon already sometimes
        rarely simply easily really just hardly therefore""".split(),
    "ending": "again together away back down up out here there today too well instead first now later enough".split(),
    "modal": "can will may must should would could might cannot".split(),
    "link": "and and and and but but so because while when if until although since unless where as".split(),
    "opener": ["Then", "In fact,", "For example,", "At first", "Even so,", "Today", "In the end", "After that,", "Now"],
    "when": "If When As Once Because Although While Before After Since".split(),
    "ask": "What Why How When Where".split(),
}
GRAMMAR = {
    "thing": ["<one> <noun>", "<one> <noun>", "<one> <adjective> <noun>", "the <mass>", "<mass>",
              "<one> <noun> <place>", "the <noun> of <object>", "the <adjective> <noun>"],
    "things": ["<many> <nouns>", "<nouns>", "<adjective> <nouns>", "<many> <adjective> <nouns>", "<nouns> and <nouns>"],
    "object": ["<thing>"] * 6 + ["<things>"] * 4 + ["it", "it", "them"],
    "place": ["<preposition> <object>"],
    "tail": ["", "", "", " <place>", " <place>", " <ending>", " to <verb> <object>"],
    "quality": ["<adjective>", "<adjective>", "not <adjective>", "very <adjective>", "too <adjective> to <verb>",
                "more <adjective> than <object>", "as <adjective> as <object>", "<participle> <place>",
                "<participle>", "<object>", "<adverb> <adjective>", "<adjective> and <adjective>"],
    "singular": ["<verbs> <object><tail>", "<verbs> <place>", "is <quality>", "is <quality>", "was <quality>",
                 "has <object>", "has been <participle>", "does not <verb> <object>", "<adverb> <verbs> <object>",
                 "<either>", "<either>", "<either>"],
    "plural": ["<verb> <object><tail>", "are <quality>", "are <quality>", "were <quality>",
               "have <participle> <object>", "do not <verb> <place>", "<either>", "<either>"],
    "either": ["<past> <object><tail>", "<past> <place>", "<modal> <verb> <object><tail>", "<modal> be <quality>",
               "had <participle> <object>"],
    "clause": ["<thing> <singular>"] * 6 + ["<things> <plural>"] * 3 + [
        "it <singular>", "it <singular>", "they <plural>", "you <plural>", "we <either>", "she <either>",
        "there is <thing>", "there are <things>", "this <singular>", "<thing> that <singular> <singular>"],
    "sentence": ["<clause>.", "<clause>.", "<clause>, <link> <clause>.", "<clause>, <link> <clause>.",
                 "<clause> <link> <clause>.", "<when> <clause>, <clause>.", "<opener> <clause>.", "<place>, <clause>.",
                 "<clause>; <clause>.", "<clause>: <clause>.", "<thing> <verbs> that <clause>."],
    "summary": ["Return <object><tail>.", "<verb> <object><tail>.", "<verb> <object>, and return <object>."],
    "question": ["<ask> does <thing> <verb><tail>?", "What is <thing>?", "How do I <verb> <object><tail>?",
                 "Can you <verb> <object>?", "Is <thing> <adjective>?", "Please <verb> <object><tail>.",
                 "Which <noun> should I <verb>?", "<clause>. <ask> is it <adjective>?"],
}


def with_s(word: str) -> str:
    return word + ("es" if word.endswith(("s", "x", "sh", "ch", "o")) else "s")


class Writer:
    """Writes one passage. Its few topic nouns recur, as a real passage's do."""

    def __init__(self, random: Random) -> None:
        self.random = random
        self.topic = random.sample(NOUNS, 5)

    def word(self, symbol: str) -> str:
        choose = self.random.choice
        if symbol in ("noun", "nouns"):
            noun = choose(self.topic if self.random.random() < 0.3 else NOUNS)
            return noun if symbol == "noun" else with_s(re.sub("(?<![aeiou])y$", "ie", noun))
        if symbol in ("verb", "verbs", "past", "participle"):
            verb = choose(VERBS)
            past = verb.removesuffix("e") + "ed"
            verb, past, participle = choose(IRREGULAR) if self.random.random() < 0.4 else (verb, past, past)
            return {"verb": verb, "verbs": with_s(verb), "past": past, "participle": participle}[symbol]
        return choose(WORDS[symbol])

    def expand(self, symbol: str) -> str:
        if symbol not in GRAMMAR:
            return self.word(symbol)
        return re.sub(r"<(\w+)>", lambda match: self.expand(match[1]), self.random.choice(GRAMMAR[symbol]))

    def sentence(self, symbol: str = "sentence") -> str:
        text = re.sub(r"\ba (?=[aeio])", "an ", self.expand(symbol))
        return text[0].upper() + text[1:]

    def paragraph(self, least: int, most: int) -> str:
        return " ".join(self.sentence() for _ in range(self.random.randint(least, most)))
