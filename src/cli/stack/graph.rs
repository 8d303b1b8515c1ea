//! `stack graph`.

use std::collections::HashMap;
use std::path::PathBuf;

use clap::Args;

use super::state_of;
use crate::cli::context::Context;
use crate::cli::output;
use crate::model::{Resource, Result, Snapshot, Urn, printable};
use crate::project::{SHARED, write_output};

#[derive(Args)]
pub(super) struct GraphArgs {
    /// Write to this file instead of stdout
    file: Option<PathBuf>,
    /// Label resources with their names instead of their URNs
    #[arg(long)]
    short_node_name: bool,
    /// Leave out the edges from a resource to those that depend on it
    #[arg(long)]
    ignore_dependency_edges: bool,
    /// Leave out the edges from a child to its parent
    #[arg(long)]
    ignore_parent_edges: bool,
    #[arg(long, value_name = "COLOR", default_value = "#246C60")]
    dependency_edge_color: String,
    #[arg(long, value_name = "COLOR", default_value = "#AA6639")]
    parent_edge_color: String,
    /// DOT text to put at the top of the graph
    #[arg(long, value_name = "TEXT")]
    dot_fragment: Option<String>,
}

impl GraphArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let dot = self.render(&state_of(&context.stack().await?).await?);
        match &self.file {
            Some(path) => write_output(path, dot.as_bytes(), SHARED),
            None => output::raw(dot.as_bytes()),
        }
    }

    fn render(&self, state: &Snapshot) -> String {
        let mut lines = Vec::new();
        if let Some(fragment) = &self.dot_fragment {
            lines.push(fragment.clone());
        }
        let mut nodes: HashMap<&Urn, usize> = HashMap::new();
        for (node, record) in state.resources.iter().enumerate() {
            let label = if self.short_node_name { record.urn.name() } else { record.urn.as_str() };
            lines.push(format!("Resource{node} [label={}];", quoted(label)));

            if !self.ignore_dependency_edges {
                let color = quoted(&self.dependency_edge_color);
                let mut properties = properties_by_dependency(record);
                for urn in &record.dependencies {
                    let Some(from) = nodes.get(urn) else { continue };
                    let label = quoted(&properties.remove(urn).unwrap_or_default().join(", "));
                    lines.push(format!(
                        "Resource{from} -> Resource{node} [color={color}, label={label}];"
                    ));
                }
            }
            if !self.ignore_parent_edges
                && let Some(parent) = record.parent.as_ref().and_then(|urn| nodes.get(urn))
            {
                let color = quoted(&self.parent_edge_color);
                lines.push(format!("Resource{node} -> Resource{parent} [color={color}];"));
            }
            if !record.delete || !nodes.contains_key(&record.urn) {
                nodes.insert(&record.urn, node);
            }
        }
        let body: String = lines.iter().map(|line| format!("    {line}\n")).collect();
        format!("strict digraph {{\n{body}}}\n")
    }
}

fn properties_by_dependency(record: &Resource) -> HashMap<&Urn, Vec<&str>> {
    let mut properties: HashMap<&Urn, Vec<&str>> = HashMap::new();
    for (property, urns) in &record.property_dependencies {
        for urn in urns {
            properties.entry(urn).or_default().push(property);
        }
    }
    properties
}

/// Graphviz also reads HTML entities in a label.
fn quoted(text: &str) -> String {
    let text = printable(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    format!("\"{}\"", text.replace('\n', "\\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_label() {
        assert_eq!(quoted("a\\\"]; x\n&lt;"), r#""a\\\"]; x\n&amp;lt;""#);
    }
}
