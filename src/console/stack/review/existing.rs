//! For a create whose object is there already: under another name in the state, or only in the cloud.

use super::deployment::Deployment;
use crate::automation::{Edit, existing_id, says_it_exists};
use crate::console::dialogs::Prompt;
use crate::console::intent::Intent;
use crate::console::stack::steps::Row;
use crate::console::stack::view::Context;
use crate::model::{Action, Operation, Status, Urn};

pub fn follow_renames(deployment: &Deployment, chosen: &[usize], cx: &mut Context) {
    if deployment.attached.is_some() {
        return cx.refuse("That is for whoever started this run");
    }
    let table = &deployment.table;
    let urns: Vec<_> = chosen.iter().map(|index| table.row(*index).urn().clone()).collect();
    match Edit::for_renames(&table.layout().plan, &urns) {
        Some(edit) => cx.request(Intent::PreviewEdit(edit)),
        None => cx.refuse("This does not look like a rename"),
    }
}

pub fn has_failed_since_it_exists(row: Row) -> bool {
    row.action() == Action::Create
        && matches!(row.status(), Status::Failed(_, message) if says_it_exists(message))
}

pub fn ask_for_id(deployment: &Deployment, urn: &Urn, cx: &mut Context) {
    let request = deployment.request_to_retry(cx.stack);
    let row = deployment.table.row_of(urn).filter(|row| {
        let is_made = *row.status() == Status::Done && deployment.table.is_live();
        let is_object = row.step().new.as_ref().is_some_and(|new| new.is_cloud_object());
        row.action() == Action::Create && is_object && !is_made
    });
    let Some(row) = row.filter(|_| request.operation == Operation::Update) else {
        return cx.refuse("Only a create that is still to be made can be an import instead");
    };
    let guess = existing_id(row.step()).filter(|id| cx.stack.masked(id) == *id);
    let body = "The ID of the object that exists, as the provider imports it. A preview follows, and \
                shows how the object differs from the code.";
    let urn = urn.clone();
    let title = format!("Import {}", urn.name());
    let preview = move |id| {
        let mut request = request.clone();
        request.options.adopt.retain(|(other, _)| *other != urn);
        request.options.adopt.push((urn.clone(), id));
        Intent::Preview(request.into())
    };
    cx.open(Prompt::new(title, body, preview).starting_with(guess.unwrap_or_default()));
}
