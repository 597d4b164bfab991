//! The graphs in the documentation are what `SKERRY_DUMP` prints.

use std::path::Path;

use crate::command::skerry;

/// Comes before each graph, followed by the pass, the sample, its export and the arguments.
const MARK: &str = "<!-- graph after ";

fn dump(pass: &str, sample: &str, call: &[&str]) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("bytecode-samples").join(sample);
    let mut command = skerry(&[("SKERRY_TIER", "jit"), ("SKERRY_DUMP", call[0])]);
    let output = command.args(["--invoke", call[0]]).arg(path).args(&call[1..]).output().unwrap();
    let printed = String::from_utf8(output.stderr).unwrap();
    let (_, rest) = printed.rsplit_once(&format!("== after {pass} ==\n")).unwrap_or_else(|| panic!("{printed}"));
    rest.split("== after").next().unwrap().to_owned()
}

#[test]
fn each_documented_graph_is_a_real_dump() {
    for (page, graphs) in [(include_str!("../../README.md"), 2), (include_str!("../../docs/optimizer.md"), 6)] {
        assert_eq!(page.matches(MARK).count(), graphs);
        for section in page.split(MARK).skip(1) {
            let (mark, rest) = section.split_once(" -->\n```text\n").unwrap();
            let [pass, sample, call @ ..] = &mark.split(' ').collect::<Vec<_>>()[..] else { panic!("bad mark {mark}") };
            assert_eq!(rest.split("```").next().unwrap(), dump(pass, sample, call), "{mark}");
        }
    }
}
