//! Random queries and transactions, over so few names and values that they often meet.

use std::fmt::Write;
use std::sync::Arc;

use graphfeed_actors::graph::Text;

use super::naive::{Branch, Clause, Test, Variable};
use crate::graph::{Budget, Element, Ends, Graph, Properties, Transaction};
use crate::json::Value;

const LABELS: [&str; 2] = ["p", "q"];
const TYPES: [&str; 3] = ["s", "t", "u"];
const KEYS: [&str; 2] = ["k", "l"];
const VALUES: [&str; 8] = ["1", "1.0", "2", "20e-1", "\"a\"", "\"\\u0061\"", "\"ab\"", "null"];
const MOST_VERTICES: usize = 7;
const MOST_EDGES: usize = 12;

pub struct Dice(fastrand::Rng);

/// A query, as text and for the naive evaluator.
#[derive(Default)]
pub struct Drawn {
    pub text: String,
    pub sides: Vec<Vec<Clause>>,
}

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.0.usize(..limit)
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub fn transaction(&mut self, graph: Graph) -> Graph {
        let mut transaction = Transaction::new(graph, Budget::UNLIMITED);
        for _ in 0..self.pick(&[1, 1, 1, 2, 3, 8]) {
            self.write(&mut transaction);
        }
        transaction.graph
    }

    fn write(&mut self, transaction: &mut Transaction) {
        let graph = transaction.graph.clone();
        let all = Vec::from_iter(graph.elements().map(|(id, _)| id));
        let vertices =
            Vec::from_iter(all.iter().copied().filter(|id| graph.get(*id).unwrap().ends.is_none()));
        let written = match self.below(200) {
            _ if vertices.len() < 3 => transaction.create(self.element(None)).map(drop),
            0 => transaction.clear(),
            1..8 => transaction.trim(),
            8..30 if vertices.len() < MOST_VERTICES => {
                transaction.create(self.element(None)).map(drop)
            }
            30..115 if graph.edge_count() < MOST_EDGES => {
                let (source, target) = (self.pick(&vertices), self.pick(&vertices));
                let ends = Ends { edge_type: self.pick(&TYPES).into(), source, target };
                transaction.create(self.element(Some(ends))).map(drop)
            }
            30..140 => transaction.remove(&[self.pick(&all)]),
            _ => {
                let value = (!self.one_in(5)).then(|| Value::from_stored(self.pick(&VALUES)));
                transaction.set_property(self.pick(&all), &self.pick(&KEYS).into(), value.as_ref())
            }
        };
        written.unwrap();
    }

    fn element(&mut self, ends: Option<Ends>) -> Arc<Element> {
        let pair = |key| {
            (!self.one_in(4)).then(|| (Text::from(key), Value::from_stored(self.pick(&VALUES))))
        };
        let properties = Properties::from_sorted(KEYS.into_iter().filter_map(pair).collect());
        let label = (!self.one_in(6)).then(|| self.pick(&LABELS).into());
        Arc::new(Element { label, ends, creation_date: None, properties })
    }

    pub fn query(&mut self) -> Drawn {
        let count = 1 + usize::from(self.one_in(5));
        let sides = Vec::from_iter((0..count).map(|_| self.side(if count == 1 { 4 } else { 3 })));
        Drawn {
            text: Vec::from_iter(sides.iter().map(|side| self.spell(side))).join(" UNION "),
            sides,
        }
    }

    fn side(&mut self, most_branches: usize) -> Vec<Clause> {
        let mut clauses = vec![Clause {
            hangs_on: 0,
            anchor: self.variable(&LABELS, true),
            branches: Vec::new(),
        }];
        let mut reachable = vec![0];
        for vertex in 1..=self.pick(&[0, 1, 1, 1, 2, 2, 2, 3, most_branches]) {
            if self.one_in(4) {
                let anchor = Variable { returned: None, ..self.variable(&LABELS, true) };
                reachable = vec![self.below(vertex)];
                clauses.push(Clause { hangs_on: reachable[0], anchor, branches: Vec::new() });
            }
            let length = self.one_in(3).then(|| {
                let min = self.pick(&[0, 1, 1, 2, 3]);
                (min, self.0.bool().then(|| min + self.below(3)))
            });
            let branch = Branch {
                from: self.pick(&reachable),
                edge: self.variable(&TYPES, length.is_none()),
                vertex: self.variable(&LABELS, true),
                ways: self.pick(&[[true, false], [false, true], [true, true]]),
                length,
            };
            clauses.last_mut().unwrap().branches.push(branch);
            reachable.push(vertex);
        }
        if returned(&clauses).is_empty() {
            clauses[0].anchor.returned = Some(None);
        }
        clauses
    }

    fn variable(&mut self, names: &[&'static str], takes_where: bool) -> Variable {
        let test = |dice: &mut Self| match takes_where && !dice.one_in(3) {
            true => dice.test(),
            false => Test::Compare(dice.pick(&KEYS), "=", dice.value()),
        };
        let keys = self.0.bool().then(|| KEYS.into_iter().filter(|_| self.0.bool()).collect());
        Variable {
            names: (0..self.pick(&[0, 0, 0, 1, 2])).map(|_| self.pick(names)).collect(),
            tests: (0..self.pick(&[0, 0, 0, 0, 0, 0, 1, 1, 1 + usize::from(takes_where)]))
                .map(|_| test(self))
                .collect(),
            returned: self.0.bool().then_some(keys),
        }
    }

    fn test(&mut self) -> Test {
        let key = self.pick(&KEYS);
        match self.below(8) {
            0 => Test::In(key, (0..self.below(4)).map(|_| self.value()).collect()),
            1 => Test::IsNull(key),
            2 => Test::Id((0..1 + self.below(6)).map(|_| self.0.i32(0..20)).collect()),
            3 => Test::Not(self.test().into()),
            4 => Test::Or([self.test(), self.test()].into()),
            _ => {
                Test::Compare(key, self.pick(&["=", "<>", "<", ">=", "STARTS WITH"]), self.value())
            }
        }
    }

    fn value(&mut self) -> serde_json::Value {
        self.pick(&VALUES).parse().unwrap()
    }

    fn spell(&mut self, clauses: &[Clause]) -> String {
        let (mut text, mut vertex) = (String::new(), 0);
        for (index, Clause { hangs_on, anchor, branches }) in clauses.iter().enumerate() {
            let mut terms = Vec::new();
            let mut paths =
                vec![format!("({})", describe(&format!("v{hangs_on}"), anchor, "", &mut terms))];
            for Branch { from, edge, vertex: end, ways, length } in branches {
                vertex += 1;
                let length = match length {
                    None => String::new(),
                    Some((min, max)) => {
                        format!("*{min}..{}", max.map_or(String::new(), |it| it.to_string()))
                    }
                };
                let edge = describe(&format!("e{vertex}"), edge, &length, &mut terms);
                let end = describe(&format!("v{vertex}"), end, "", &mut terms);
                let (mut ends, mut ways) = ([format!("v{from}"), end], *ways);
                if self.0.bool() {
                    ends.reverse();
                    ways.reverse();
                }
                let [left, right] =
                    [if ways[0] { "" } else { "<" }, if ways[1] { "" } else { ">" }];
                paths.push(format!("({}){left}-[{edge}]-{right}({})", ends[0], ends[1]));
            }
            self.0.shuffle(&mut paths);
            let (optional, filter) = (
                if index > 0 { "OPTIONAL " } else { "" },
                if terms.is_empty() { "" } else { " WHERE " },
            );
            write!(text, "{optional}MATCH {}{filter}{} ", paths.join(", "), terms.join(" AND "))
                .unwrap();
        }
        format!("{text}RETURN {}", returned(clauses).join(", "))
    }
}

/// What stands between the brackets. A lone equality goes there too, and other tests go to `terms`.
fn describe(name: &str, variable: &Variable, length: &str, terms: &mut Vec<String>) -> String {
    let colon = if variable.names.is_empty() { "" } else { ":" };
    let mut text = format!("{name}{colon}{}{length}", variable.names.join("|"));
    match &variable.tests[..] {
        [Test::Compare(key, "=", value)] => write!(text, " {{{key}: {value}}}").unwrap(),
        tests => terms.extend(tests.iter().map(|test| spell_test(name, test))),
    }
    text
}

fn spell_test(name: &str, test: &Test) -> String {
    match test {
        Test::Compare(key, operator, value) => format!("{name}.{key} {operator} {value}"),
        Test::In(key, list) => format!("{name}.{key} IN {}", serde_json::json!(list)),
        Test::IsNull(key) => format!("{name}.{key} IS NULL"),
        Test::Id(ids) => format!("id({name}) IN {ids:?}"),
        Test::Not(test) => format!("NOT {}", spell_test(name, test)),
        Test::Or(tests) => {
            format!("({} OR {})", spell_test(name, &tests[0]), spell_test(name, &tests[1]))
        }
    }
}

fn returned(clauses: &[Clause]) -> Vec<String> {
    let branches = clauses.iter().flat_map(|clause| &clause.branches).zip(1..);
    let others = branches.flat_map(|(it, index)| {
        [(format!("e{index}"), &it.edge), (format!("v{index}"), &it.vertex)]
    });
    let item = |(name, variable): (String, &Variable)| match variable.returned.as_ref()? {
        None => Some(name),
        Some(keys) => Some(format!(
            "{name}{{{}}}",
            Vec::from_iter(keys.iter().map(|key| format!(".{key}"))).join(", ")
        )),
    };
    [("v0".into(), &clauses[0].anchor)].into_iter().chain(others).filter_map(item).collect()
}
