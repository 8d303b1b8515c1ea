//! Which declaration needs which.

use std::collections::HashMap;

use super::expr::Expr;
use super::faults::{Faults, unknown_name};
use super::template::Template;
use crate::yaml::Fault;

/// Declarations are known by their index in the template.
pub struct Graph {
    by_name: HashMap<String, usize>,
    project_prefix: String,
    pub needs: Vec<Vec<usize>>,
    /// As written, but with each declaration after those that it needs.
    pub order: Vec<usize>,
}

impl Graph {
    pub fn of(template: &Template, project: &str, faults: &mut Faults) -> Self {
        let mut graph = Self {
            by_name: HashMap::new(),
            project_prefix: format!("{project}:"),
            needs: Vec::new(),
            order: Vec::new(),
        };
        for (index, declaration) in template.declarations.iter().enumerate() {
            let name = &declaration.name;
            if let Some(first) = graph.by_name.insert(name.clone(), index) {
                let line = template.declarations[first].at.line;
                let message = match &**name {
                    "pulumi" => "the name `pulumi` is reserved".to_owned(),
                    _ => format!("the name `{name}` is already used on line {line}"),
                };
                faults.add(Fault::new(declaration.at, message));
            }
        }
        graph.needs = template
            .declarations
            .iter()
            .map(|declaration| graph.needed_by(declaration.body.expressions(), faults))
            .collect();
        graph.needed_by(template.results(), faults);
        graph.sort(template, faults);
        graph
    }

    /// The project's own config may be named with or without its namespace.
    pub fn find(&self, name: &str) -> Option<usize> {
        let short = || self.by_name.get(name.strip_prefix(&self.project_prefix)?);
        self.by_name.get(name).or_else(short).copied()
    }

    fn needed_by<'a>(
        &self,
        expressions: impl Iterator<Item = &'a Expr>,
        faults: &mut Faults,
    ) -> Vec<usize> {
        let mut needs = Vec::new();
        for expr in expressions {
            expr.for_each_name(&mut |name, at| match self.find(name) {
                Some(index) => needs.push(index),
                None => faults.add_with(|| {
                    let message = format!("no resource, variable or config key is named `{name}`");
                    unknown_name(at, message, name, self.by_name.keys().map(String::as_str))
                }),
            });
        }
        needs.sort_unstable();
        needs.dedup();
        needs
    }

    /// Depth first, on a stack of its own, because a chain can be as long as the program.
    fn sort(&mut self, template: &Template, faults: &mut Faults) {
        #[derive(Clone, Copy, PartialEq)]
        enum Visit {
            Pending,
            Open,
            Done,
        }
        let mut visits = vec![Visit::Pending; self.needs.len()];
        for start in 0..self.needs.len() {
            if visits[start] != Visit::Pending {
                continue;
            }
            visits[start] = Visit::Open;
            let mut trail = vec![(start, self.needs[start].iter())];
            while let Some((current, needs)) = trail.last_mut() {
                match needs.next().map(|need| (*need, visits[*need])) {
                    Some((_, Visit::Done)) => {}
                    Some((need, Visit::Pending)) => {
                        visits[need] = Visit::Open;
                        trail.push((need, self.needs[need].iter()));
                    }
                    Some((need, Visit::Open)) => faults.add_with(|| {
                        let open = trail.iter().map(|(index, _)| *index);
                        cycle(template, &Vec::from_iter(open.skip_while(|index| *index != need)))
                    }),
                    None => {
                        visits[*current] = Visit::Done;
                        self.order.push(*current);
                        trail.pop();
                    }
                }
            }
        }
    }
}

fn cycle(template: &Template, members: &[usize]) -> Fault {
    const MOST_NAMED: usize = 8;
    let first = &template.declarations[members[0]];
    let mut names: Vec<&str> =
        members.iter().take(MOST_NAMED).map(|index| &*template.declarations[*index].name).collect();
    if members.len() > MOST_NAMED {
        names.push("...");
    }
    names.push(&first.name);
    Fault::new(first.at, format!("circular dependency: {}", names.join(" needs ")))
}
