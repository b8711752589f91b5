use super::*;

/// `"S=aSb S="`: capitals are nonterminals, the first is the start, and a terminal is its own byte.
fn grammar(text: &str) -> Grammar {
    let symbol = |byte: u8| match byte {
        b'A'..=b'Z' => Symbol::N(usize::from(byte - b'A')),
        _ => Symbol::T(byte.into()),
    };
    let productions: Vec<Production> = text
        .split(' ')
        .map(|rule| Production {
            lhs: usize::from(rule.as_bytes()[0] - b'A'),
            rhs: rule.bytes().skip(2).map(symbol).collect(),
            precedence: None,
        })
        .collect();
    let start = productions[0].lhs;
    Grammar { terminals: 128, nonterminals: 26, start, productions, precedence: vec![None; 128] }
}

/// The input with brackets around each reduction of several symbols, if it parses.
fn parse(grammar: &Grammar, input: &str) -> Option<String> {
    let tables = Tables::build(grammar).unwrap();
    let mut stack = vec![(0, String::new())];
    for byte in input.bytes().chain([0]) {
        loop {
            match tables.action(stack.last()?.0, byte.into()) {
                Action::Shift(next) => break stack.push((next, char::from(byte).into())),
                Action::Reduce(index) => {
                    let Production { lhs, rhs, .. } = &grammar.productions[usize::from(index)];
                    let text: String = stack.drain(stack.len() - rhs.len()..).map(|(_, text)| text).collect();
                    let text = if rhs.len() > 1 { format!("[{text}]") } else { text };
                    stack.push((tables.goto(stack.last()?.0, *lhs), text));
                }
                Action::Accept => return Some(stack.pop()?.1),
                Action::Error => return None,
            }
        }
    }
    None
}

#[test]
fn a_grammar_that_is_lalr_but_not_slr_parses() {
    let assignments = grammar("S=L=R S=R L=*R L=i R=L");
    assert_eq!(parse(&assignments, "*i=i").unwrap(), "[[*i]=i]");
    assert_eq!(parse(&assignments, "i=i=i"), None);
}

#[test]
fn lookaheads_pass_through_empty_productions() {
    let optional = grammar("S=ABCd S=xAB A=a A= B=b B= C=c C=");
    for sentence in ["d", "ad", "bd", "acd", "abcd", "x", "xa", "xb"] {
        assert!(parse(&optional, sentence).is_some(), "{sentence}");
    }
    assert_eq!(parse(&optional, "bad"), None);
    assert!(parse(&grammar("S=aSb S="), "").is_some());
}

#[test]
fn lookaheads_go_round_cycles_of_right_recursion() {
    assert_eq!(parse(&grammar("S=A; S=(B) A=aB A=x B=bA"), "(babx)").unwrap(), "[([b[a[bx]]])]");
}

#[test]
fn precedence_follows_yacc() {
    let mut sums = grammar("E=-E E=E-E E=E*E E=E^E E=E<E E=i");
    let levels = [(b'<', Assoc::None), (b'-', Assoc::Left), (b'*', Assoc::Left), (b'^', Assoc::Right)];
    for (level, (terminal, assoc)) in levels.into_iter().enumerate() {
        sums.precedence[usize::from(terminal)] = Some(Precedence { level, assoc });
    }
    assert_eq!(parse(&sums, "i-i-i*i^i^i").unwrap(), "[[i-i]-[i*[i^[i^i]]]]");
    assert_eq!(parse(&sums, "i<i-i").unwrap(), "[i<[i-i]]");
    assert_eq!(parse(&sums, "i<i<i"), None);
    assert_eq!(parse(&sums, "-i*i").unwrap(), "[-[i*i]]");
    sums.productions[0].precedence = Some(Precedence { level: 9, assoc: Assoc::Right });
    assert_eq!(parse(&sums, "-i*i").unwrap(), "[[-i]*i]");
}

#[test]
fn a_conflict_comes_with_an_example() {
    let conflicts = Tables::build(&grammar("S=iS S=iSeS S=x")).err().unwrap();
    let [Conflict { terminal, productions, shift: true, example, .. }] = &conflicts[..] else {
        panic!("{conflicts:?}")
    };
    assert_eq!((*terminal, &productions[..]), (b'e'.into(), &[0][..]));
    assert_eq!(example, &[Symbol::T(b'i'.into()), Symbol::N(18)]);

    let merged = Tables::build(&grammar("S=aAd S=bBd S=aBe S=bAe A=c B=c")).err().unwrap();
    assert!(merged.iter().all(|conflict| !conflict.shift && conflict.productions == [4, 5]));
}

#[test]
fn the_state_budget_stops_the_build() {
    let word = grammar("S=abcdefghij");
    assert_eq!(Automaton::build(&word, 12).unwrap().states(), 12);
    assert!(Automaton::build(&word, 11).is_none());
}
