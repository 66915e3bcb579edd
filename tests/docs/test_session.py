"""The runner itself: each kind of wrong page must fail."""

import pytest
from markdown import read_page


def follow(session, text):
    path = session.own / "page.md"
    path.write_text(text.replace("~~~", "```"))
    session.follow(read_page(path))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("~~~sh\ntrue\nfalse\ntrue\n~~~", "exits with 1"),
        ("~~~sh\nfalse | cat\n~~~", "exits with 1"),
        ("~~~sh\nmake something-new\n~~~", "needs a row"),
        ("~~~console\n$ echo 12\n13\n~~~", "prints:\n12"),
        ("~~~console\n$ echo more\n~~~", "prints:\nmore"),
        ("<!-- figures vary -->\n~~~console\n$ echo 1 apple\n2 pears\n~~~", "prints"),
        ("~~~python\nundefined\n~~~", "NameError"),
        ("~~~pycon\n>>> 1 + 1\n3\n~~~", "Expected"),
        ("~~~c\nint main(void) { return 3; }\n~~~", "exits with 3"),
        ("~~~c\nint a = 1;\n~~~\n~~~c\nassert(a == 2);\n~~~", "page.md:5.*a == 2"),
        ("~~~mlir\nfunc.func @main(\n~~~", "exits with 2"),
        ("<!-- file: a.txt -->\n~~~text\nx\n~~~\nSee `a.txt`.", "never uses"),
        ("<!-- from: train.py -->\n~~~python\nnot there\n~~~", "not in train.py"),
        ("<!-- skip -->\n~~~sh\ntrue\n~~~", "means nothing"),
        ("~~~diff\n+++ src/base/hash.c\n absent\n+x\n~~~", "occur 0 times"),
        ("~~~diff\n+++ src/new.c\n+int x = y;\n~~~", "undeclared"),
        ("~~~\nx\n~~~", "nothing runs"),
        ("| `plait run absent.mlir` |", "absent.mlir"),
        ("Try `plait run FILE\n--faster`.", "does not mention --faster"),
    ],
)
def test_a_wrong_page_fails(session, text, message):
    with pytest.raises(AssertionError, match=f"(?s){message}"):
        follow(session, text)


def test_blocks_share_their_state_and_hidden_ones_run(session):
    follow(
        session,
        "<!--\n~~~sh\nexport WORD=here\ncat >a <<END\n$WORD\nEND\n~~~\n-->\n"
        "~~~python\nword = open('a').read().strip()\n~~~\n"
        "~~~pycon\n>>> word\n'here'\n~~~\n"
        "<!-- figures vary -->\n~~~console\n$ echo $WORD 1.5 ms; seq 3\nhere  20 s\n...\n~~~\n"
        "~~~sh\ntouch reached\n~~~",
    )
    assert (session.folder / "reached").exists()
