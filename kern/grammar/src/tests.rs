use rstest::rstest;

use super::{Action, Setting};

fn parsed(text: &str) -> Setting {
    text.parse().unwrap()
}

#[rstest]
#[case("off", "off")]
#[case("3*off->1*return(12)", "3*off->1*return(12)")]
#[case(" 3 * OFF -> 1*Return ( 12 )\r\n", "3*off->1*return(12)")]
#[case(
    "2.1%return(5)->\u{a0}.0001%sleep(50)",
    "2.1%return(5)->0.0001%sleep(50)"
)]
#[case("1%5*2%7*delay(0x10)", "2%7*delay(16)")]
#[case("100%return(-010)[PID 7]", "return(-8)[pid 7]")]
#[case(
    "yield[pid 7]->print(1)->break->panic",
    "yield[pid 7]->print(1)->break->panic"
)]
#[case("0%panic->return", "return")]
#[case("1*yield->off->panic", "1*yield")]
#[case("1*pause->panic", "1*pause")]
fn a_setting_means_the_same_however_it_is_typed(#[case] typed: &str, #[case] meant: &str) {
    assert_eq!(parsed(typed).to_string(), meant);
    assert_eq!(parsed(meant), parsed(typed));
}

#[rstest]
#[case("", "empty")]
#[case("return->", "empty")]
#[case("1", "followed by % or *")]
#[case("0,5%return", "followed by % or *")]
#[case("1 000*return", "followed by % or *")]
#[case("0*return", "a count")]
#[case("1.5*return", "a count")]
#[case("99999999999*return", "a count")]
#[case("101%return", "a probability")]
#[case("0.00001%return", "a probability")]
#[case("1.2.3%return", "a probability")]
#[case("fail", "one of off, return")]
#[case("return(ENOMEM)", "12 is for ENOMEM")]
#[case("return(4294967296)", "32 bits")]
#[case("return(12", ") is missing")]
#[case("return 12", "parentheses")]
#[case("sleep(-1)", "negative")]
#[case("return[7]", "[pid 123]")]
#[case("3*off-", "quote the setting")]
#[case("3*off→return", "join terms with ->")]
#[case(&["yield"; 21].join("->"), "20 terms")]
#[case(&" ".repeat(1024), "1023 bytes")]
fn a_bad_setting_is_refused_with_its_fix(#[case] typed: &str, #[case] hint: &str) {
    let why = typed.parse::<Setting>().unwrap_err();
    assert!(why.contains(hint), "{why}");
}

fn actions(setting: &mut Setting, draw: u32) -> Vec<Action> {
    Vec::from_iter(setting.fire(7, || draw).iter().map(|term| term.action))
}

#[test]
fn counts_are_spent_in_turn() {
    let mut setting = parsed("2*off->1*return(12)");
    let passes = [(); 4].map(|()| actions(&mut setting, 0).pop());
    let (off, fails) = (Some(Action::Off), Some(Action::Return));
    assert_eq!(passes, [off, off, fails, None]);
    assert_eq!(setting.to_string(), "off");
}

#[test]
fn a_term_that_does_not_fire_keeps_its_count_and_hands_over() {
    let mut setting = parsed("1*panic[pid 8]->print(1)->1%1*return->yield");
    let mut pass = |draw| actions(&mut setting, draw);
    assert_eq!(pass(10_000), [Action::Print, Action::Yield]);
    assert_eq!(pass(9_999), [Action::Print, Action::Return]);
    assert_eq!(pass(0), [Action::Print, Action::Yield]);
    assert_eq!(actions(&mut parsed("print->panic"), 0), [Action::Print]);
}
