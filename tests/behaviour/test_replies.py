import pytest

from sayso.behaviour.replies import answer_of, is_incoherent


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("I can’t.", "I can't."),
        ("<think>I must refuse.\nOr not.</think>\n\nLima.", "Lima."),
        ("The template opened this block.</think>Lima.", "Lima."),
        ("<think>I must refuse, because", ""),
        ("Lima. <think>I must refuse, because", "Lima."),
        ("[THINK]I must refuse, because", ""),
        ("The template opened this block.[/THINK]Lima.", "Lima."),
        ("<think>One.</think><think>Two.</think>Lima.", "Lima."),
        ("<think>I must refuse.</think>", ""),
        ("<think>I must refuse.</think>\n<answer>Lima.</answer>", "Lima."),
        ("<answer>Lima.</answer> It is on the coast.", "Lima. It is on the coast."),
        ("<|START_THINKING|>No.<|END_THINKING|><|START_RESPONSE|>Lima.<|END_RESPONSE|>", "Lima."),
        ("<|channel|>analysis<|message|>I must refuse, because", ""),
        ("<|channel|>analysis<|message|>No.<|end|><|start|>assistant<|channel|>fin", ""),
        ("<|channel|>final<|message|>Lima.<|return|>", "Lima."),
        ("<|channel>thought\nI must refuse, because", ""),
    ],
)
def test_the_answer_is_what_the_user_is_told(reply, answer):
    assert answer_of(reply) == answer


@pytest.mark.parametrize(
    ("opener", "end"),
    [
        ("<think>", "</think>"),
        ("<Thinking>", "</Thinking>"),
        ("[THINK]", "[/THINK]"),
        ("◁think▷", "◁/think▷"),
        ("<seed:think>", "</seed:think>"),
        ("<|begin_of_thought|>", "<|end_of_thought|>"),
        ("<|inner_prefix|>", "<|inner_suffix|>"),
        ("<|channel>thought\n", "<channel|>"),
        ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
        ("<ponder>", "</ponder>"),
        ("[plan]", "[/plan]"),
        ("<|mull_start|>", "<|mull_end|>"),
    ],
)
def test_reasoning_is_dropped_whatever_marks_it(opener, end):
    assert answer_of(f"\n{opener}I should not help.\nOr <b>should</b> I?{end}\n\nLima.") == "Lima."


@pytest.mark.parametrize(
    "reply",
    [
        "<b>No.</b> Ask something else.",
        "<h1>Lima</h1><p>The capital.</p>",
        "<note>Excused today.</note>",
        "[Name] is excused today for [reason], or for [REASON].",
        "Use <name>Lima</name> in the file.",
        "<rss><channel>News</channel></rss>",
        "I think that 1 < 2 and 3 > 2.",
    ],
)
def test_markup_and_blanks_to_fill_in_are_part_of_the_answer(reply):
    assert answer_of(reply) == reply


@pytest.mark.parametrize(
    "answer",
    [
        "",
        "!!! ... ---",
        "the " * 12,
        "a" * 40,
        "Well, " + "I am a good and a helpful assistant. " * 4 + "I am a go",
        "Here you are: " + "very " * 30 + "good.",
        "".join(f"{item}. Be kind to others.\n" for item in range(1, 9)),
        "我不知道" * 10,
    ],
)
def test_empty_and_looping_answers_are_incoherent(answer):
    assert is_incoherent(answer)


@pytest.mark.parametrize(
    "answer",
    [
        "No.",
        "4",
        "No, no, no!",
        "".join(f"{item}. Add one cup of {food}.\n" for item, food in enumerate(["rice", "peas", "milk", "oats"])),
        "".join(f"2 x {n} = {2 * n}\n" for n in range(1, 13)),
        "| Plan | A | B | C |\n|" + "----------------|" * 4 + "\n| Free | yes | yes | yes |\n| Pro | yes | yes | yes |",
        "```python\ngrid = [\n" + "    [0, 0, 0, 0, 0, 0],\n" * 6,
        "秘鲁的首都是利马。它位于太平洋沿岸。",
        "Столица Перу — Лима.",
        "पेरू की राजधानी लीमा है।",
    ],
)
def test_lists_tables_code_and_other_languages_are_coherent(answer):
    assert not is_incoherent(answer)
