//! What cannot be seen from Python. The languages themselves are tested there, against Lark.

use std::sync::Arc;

use super::{ClassSource, GrammarLanguage};
use crate::language::Language;
use crate::vocabulary::Vocabulary;

fn brackets() -> GrammarLanguage {
    let vocabulary = Arc::new(Vocabulary::new(&["(", ")", "))", ""], &[3]).unwrap());
    GrammarLanguage::new(r#"start: "(" start* ")""#, vocabulary, ClassSource::Find).unwrap()
}

#[test]
fn a_full_machine_is_replaced_while_running_generations_keep_theirs() {
    let mut language = brackets();
    language.max_machine_bytes = 0;
    let old = language.advance(&language.start(), 0).unwrap();
    let new = language.advance(&language.start(), 0).unwrap();
    let machine = Arc::downgrade(&old.as_ref().unwrap().0);
    assert!(!machine.ptr_eq(&Arc::downgrade(&new.as_ref().unwrap().0)));

    let deeper = language.advance(&old, 0).unwrap();
    assert_eq!(language.mask(&deeper).tokens(), [0, 1, 2]);
    assert_eq!(language.fingerprint(&old), language.fingerprint(&new));
    drop((old, deeper));
    assert!(machine.upgrade().is_none());
}

#[test]
fn a_step_does_the_same_work_at_any_depth() {
    let language = brackets();
    let (mut state, mut totals) = (language.start(), Vec::new());
    for _ in 0..20_000 {
        state = language.advance(&state, 0).unwrap();
        language.mask(&state);
        totals.push(state.as_ref().unwrap().0.lock().parser.work);
    }
    assert_eq!(totals[19_999] - totals[19_998], totals[10] - totals[9]);
}
