"""Constrained decoding, against counts made without facts.py."""

import re
from collections import Counter
from dataclasses import replace
from random import Random
from types import SimpleNamespace

import pytest
import torch

import corpus
import facts
import recipes
import systems
import tiny
from constraints import Rules
from corpus import Case, Pair
from data import collate
from run import Source
from search import beam_search

NUMBERS = ["1,000", "2,200", "1,200.50", "1", "10", "100", "07", "7", "0", "0.2", "1944", "19", "KX-051m", "3:45"]


def numbers(text):
    return Counter(re.sub(r"^0+(\d)", r"\1", number) for number in re.findall(r"[0-9]+(?:[.,][0-9]+)*", text))


def can_write(sentence, table, tokenizer, free=()):
    """Token by token, as the search would ask."""
    rules, ids = Rules(table, free, tokenizer), [*tokenizer.encode_ordinary(" " + sentence), tokenizer.eot_token]
    return all(rules.next_tokens(ids[:t], [token], 1) == [token] for t, token in enumerate(ids))


@pytest.mark.parametrize(
    ("table", "sentence", "allowed"),
    [
        ("power: 2,200 W; price: $1,000", "It draws 2,200 W and costs $1,000.", True),
        ("power: 2,200 W; price: $1,000", "It draws 1,200 W.", False),
        ("power: 2,200 W", "It draws 2,2", False),
        ("power: 2,200 W", "It draws 200 W.", False),
        ("born: 05 June 1944", "Al ( born June 5, 1944), a poet.", True),
        ("born: 5 June 1944", "Al ( 5 June 1944 – 5 June 1944) was a poet.", False),
        ("born: 5 June 1944; died: 5 June 1990", "Al ( 5 June 1944 – 5 June 1990) was a poet.", True),
        ("code: KX-051m", "It is the KX-051m.", True),
        ("born: 16 May 1970; died: 2 May 1999", "Al ( May 16 May 1970)", False),
        ("job: actor; known as: actor", "Al is an actor and actor.", False),
        ("job: musician, producer", "Al is a musician, record producer, and musician.", False),
        ("name: Al", "Al is in a pub and is in a pub.", False),
        ("name: Al", "Al ( – – – ) is a poet.", False),
        (" name: Al; cordless: not cordless;", "Al is a cordless mixer.", False),
        (" name: Al; cordless: not cordless;", "Al is a corded mixer, and isn't cordless.", True),
        (" name: Al; cordless: cordless;", "Al is a cordless mixer.", True),
        (" oven safe: not oven safe; child safe: child safe;", "It is child safe.", True),
        (" oven safe: not oven safe; child safe: child safe;", "It is safe in the oven.", False),
        ("name: Wow!!!", "Wow!!! is a song.", True),
        ("name: Duran Duran", "Duran Duran are a band.", True),
        ("name: Duran Duran", "Duran Duran Duran are a band.", False),
        ("name: Ivan Ivanovich; born: 1948", "Ivan Ivanovich, born in 1948 in Omsk, is the head of the club.", True),
    ],
)
def test_what_may_be_written(real_tokenizer, table, sentence, allowed):
    assert can_write(sentence, table, real_tokenizer) == allowed


def test_a_number_that_sentences_often_add_stays_allowed(real_tokenizer):
    pairs = [Pair({"stars": str(1 + i % 4)}, f"It has {1 + i % 4} out of 5.") for i in range(20)]
    free = facts.free_words([*pairs, Pair({"stars": "2"}, "It opened in 1990.")])
    assert free == ["5"]
    assert can_write("It has 5 out of 5.", "stars: 5", real_tokenizer, free)
    assert not can_write("It has 4 out of 5.", "stars: 4", real_tokenizer)


@pytest.mark.parametrize("seed", range(3))
def test_a_walk_that_proposes_only_digits_never_meets_a_dead_end(real_tokenizer, seed):
    random = Random(seed)
    pieces = [real_tokenizer.encode_single_token(piece) for piece in [*"0127,.", " 1", " 2", " 0", " 19", "00", " a"]]
    begun = 0
    for _ in range(60):
        table = " ".join(random.choices(NUMBERS, k=3))
        rules, ids = Rules(table, [], real_tokenizer), []
        while ids[-1:] != [real_tokenizer.eot_token]:
            ids += [rules.next_tokens(ids, random.sample(pieces, 3), 1)[0]]  # a dead end has no [0]
        said = numbers(real_tokenizer.decode(ids))
        assert said <= numbers(table)
        begun += bool(said)
    assert begun > 20


@pytest.mark.parametrize("beams", [1, 3])
@pytest.mark.parametrize("name", ["switch-gpt2", "gpt2"])
def test_a_model_that_loves_digits_says_only_its_tables_numbers(random_run, name, beams):
    run, _ = random_run(name, constrain=True, beams=beams)
    random, tokenizer = Random(beams), run.tokenizer
    liked = [i for i in range(tokenizer.eot_token) if re.fullmatch(" ?[0-9,.]+", tokenizer.decode([i]))]
    run.model.generator.wte.weight.data[liked] *= 3
    tables = [{"name": "bo", "a": random.choice(NUMBERS), "b": random.choice(NUMBERS)} for _ in range(8)]
    held = [numbers(" ".join(table.values())) for table in tables]
    examples = [run.encode(table) for table in tables]

    def faults(rules, limit):
        found = beam_search(run.model, collate(examples), tokenizer.eot_token, beams, 20, limit, rules=rules)
        return sum(not numbers(tokenizer.decode(ids)) <= own for ids, own in zip(found, held, strict=True))

    assert faults(None, 8) >= 4
    for limit in 1, 2, 3, 8:  # the limit must not break a number either
        assert faults([run._rules(example) for example in examples], limit) == 0
    for constrain in True, False:
        run.settings = replace(run.settings, constrain=constrain)
        assert all(numbers(s) <= own for s, own in zip(run.describe(tables), held, strict=True)) == constrain


def test_rules_that_forbid_nothing_change_nothing(trained):
    class Anything:
        def next_tokens(self, ids, likeliest, count):
            return likeliest[:count]

        def bonus(self, ids, token):
            return 0

        def trim(self, ids):
            return ids

    batch = collate([trained.encode(table) for table, _ in tiny.untrained(shots=6)[1]])
    arguments = trained.model, batch, trained.tokenizer.eot_token, 3, 15
    assert beam_search(*arguments, rules=[Anything()] * 6) == beam_search(*arguments)


@pytest.mark.parametrize(
    ("sentence", "words"),
    [
        ("kalo is a painter", 2),
        ("kalo , kalo", 1),  # once
        ("the name and the job", 0),  # an attribute's name is no fact
        ("kalomi was born in 19", 0),  # nor is a word that only begins as one of the table's does
        ("born 9 June 1902", 3),
    ],
)
def test_a_sentences_bonuses_add_up_to_the_table_words_that_it_says(sentence, words):
    tokenizer = tiny.tokenizer()
    rules = Rules(" name: kalo; birth date: 09 june 1902; job: painter; Summary:", [], tokenizer, reward=1.5)
    ids = tokenizer.encode_ordinary(" " + sentence)
    assert sum(rules.bonus(ids[:t], token) for t, token in enumerate(ids)) == 1.5 * words


def test_the_reward_makes_a_model_say_more_of_its_table(trained):
    tables = [table for table, _ in corpus.from_practice("humans").test[:12]]

    def said(reward):
        run = replace(trained, settings=replace(trained.settings, constrain=True, beams=3, reward=reward))
        pairs = zip(tables, run.describe(tables), strict=True)
        return sum(len(set(text.split()) & set(" ".join(table.values()).split())) for table, text in pairs)

    assert said(8.0) > said(0.0)


def test_a_beam_that_is_behind_is_kept_while_bonuses_may_put_it_ahead(trained):
    """The short sentence ends at once with 0. The long one is at -3 until its last token earns 5."""
    end = trained.tokenizer.eot_token

    class Even:
        start = staticmethod(lambda batch, room: SimpleNamespace(follow=lambda parents: None))

        def step(self, tokens, state, force):
            return SimpleNamespace(distribution=lambda: torch.zeros(*tokens.shape, end + 1))

    class TwoSentences:
        trim = staticmethod(lambda ids: ids)

        def next_tokens(self, ids, likeliest, count):
            return [end, 7] if not ids else [7] if len(ids) < 6 else [end]

        def bonus(self, ids, token):
            return {0: -3, 5: 5}.get(len(ids), 0) if token == 7 else 0

    batch = collate([trained.encode({"name": "bo"})])
    found = [beam_search(Even(), batch, end, 2, rules=[TwoSentences()], hope=hope) for hope in (2, 4)]
    assert found == [[[]], [[7] * 6]]


def test_a_number_cut_in_two_is_not_the_tables(trained):
    example = trained.encode({"name": "bo", "notes": "123456789012345678 " * 100})
    assert example.cut and set(filter(facts.is_number, trained._rules(example)._held)) == {"123456789012345678"}


def test_the_rules_bind_the_control_but_not_the_papers_recipe():
    assert recipes.choose().constrain and recipes.choose("gpt2").constrain
    assert not recipes.choose(recipe="paper").constrain
    assert recipes.choose().reward == recipes.choose("gpt2").reward > recipes.choose(recipe="basic").reward == 0


@pytest.mark.parametrize(("kind", "rewarded"), [("practice", True), ("pairs", False)])
def test_a_users_file_gets_a_usual_length_in_place_of_the_reward(kind, rewarded):
    pairs = corpus.from_practice("humans").shots(8)
    settings = systems.new_run(recipes.choose(), pairs, tiny.gpt2(), tiny.tokenizer(), Source(kind)).settings
    assert (settings.reward > 0, settings.usual_length == 0) == (rewarded, rewarded)


def test_number_faults_and_repeats_are_counted():
    table = {"name": "Al", "power": "2,200 W", "price": "1,000", "made": "2022-03-04"}
    assert facts.number_faults(table, "Al, 1,200 W, 4 March 2022 to 2022, 1,000 of 5", free=["5"]) == ["1,200", "2022"]
    sentences = ["Al draws 2,200 W.", "Al draws 200 W.", "Al is a pot and a pot.", "Al is for tea, is for tea."]
    counts = facts.count([Case(table, ["Al."])] * 4, [[sentence] for sentence in sentences])
    assert (counts["number_faults"], counts["repeats"]) == (25, 25)
    assert facts.repeats(table, "Al is a kettle and kettle.") and not facts.repeats({"a": "Bo Bo"}, "Bo Bo sings.")


@pytest.mark.parametrize(
    ("sentence", "doubts"),
    [
        ("The Boilet is a kettle of 2,200 W.", []),
        ("The Boilet is a kettle of 1,200 W.", ["number not in the table: 1,200"]),
        ("The Boilet is a Japanese kettle.", ["word not in the table: japanese"]),
        ("The kettle is a kettle.", ["name missing"]),
        ("The Boilet is a kettle kettle.", ["repeats itself"]),
    ],
)
def test_reasons_to_doubt_a_sentence(sentence, doubts):
    table = {"name": "Boilet", "kind": "kettle", "power": "2,200 W"}
    assert facts.doubts(table, sentence, ["the", "is", "a", "of"], []) == doubts


def test_another_name_from_the_table_will_do():
    table = {"name": "Jim Day 300", "full name": "James Day", "power": "300 W"}
    assert facts.doubts(table, "James Day sings.", [], []) == []
    assert facts.doubts(table, "Jim has 300 W.", [], []) == ["name missing"]


def test_a_review_has_the_same_sentences_and_names_a_cut_table(trained):
    tables = [tiny.untrained(shots=1)[1][0].table, {"name": "bo", "height": "cm " * 400}]
    reviewed = trained.review(tables)
    assert [sentence for sentence, _ in reviewed] == trained.describe(tables)
    assert ["table cut" in check for _, check in reviewed] == [False, True]


def test_a_guess_is_doubted_and_a_sure_word_is_not(trained):
    table = {"name": "kalo dimu", "birth place": "zeta , italy", "position": "striker", "currentclub": "rimo"}

    def doubts(sentence):
        return trained._own_doubts(table, trained.encode(table, sentence).sentence[:-1], None)

    assert doubts("kalo dimu is an italian striker who plays for rimo .") == []
    assert doubts("kalo dimu is an italian chemist who plays for rimo .")[0] == "unsure of: chemist"
    assert doubts("kalo dimu is an italian striker who plays for") == ["may be unfinished"]


def test_the_month_of_an_iso_date_is_the_tables(trained):
    run = replace(trained, style=replace(trained.style, spelled_dates=True, usual=["of"]))
    checks = [
        run._reviewed({"name": "bo", "made": "2023-09-11"}, f"bo of {month}", []).check
        for month in ("september", "october")
    ]
    assert checks == ["", "word not in the table: october"]
