//! One file for the plans of all members.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Estate, EstateReport, EstateRun, MemberReport, Schedule, Standing};
use crate::automation::{Request, SavedPlan, approval};
use crate::blocking;
use crate::input::{self, Limit};
use crate::model::{Context, Error, ErrorKind, Operation, Result, Snapshot, Summary};

const VERSION: u64 = 1;

/// `P` is the file of one stack's plan.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct File<P> {
    plumb_estate_plan: u64,
    stacks: Vec<Part<P>>,
}

#[derive(Serialize, Deserialize)]
struct Part<P> {
    path: PathBuf,
    /// Places in the list.
    needs: BTreeSet<usize>,
    plan: P,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Kind {
    plumb_estate_plan: Option<u64>,
}

/// From [`Estate::open_plan`].
#[derive(Clone)]
#[non_exhaustive]
pub struct SavedEstatePlan {
    /// With the members that the plan is for, and no others.
    pub estate: Estate,
    /// As the preview left it, for [`Estate::apply`].
    pub preview: EstateReport,
    /// One for each member.
    pub plans: Vec<SavedPlan>,
}

impl SavedEstatePlan {
    /// The name of the stacks that the file is for. `None` if it is not an estate's plan.
    pub fn stack_name(path: &Path) -> Result<Option<String>> {
        let text = input::read_text(path, Limit::GENERATED)?;
        if !matches!(serde_json::from_str(&text), Ok(Kind { plumb_estate_plan: Some(_) })) {
            return Ok(None);
        }
        let parts = parse(&text).with_context(|| cannot_use(path))?;
        Ok(parts.first().map(|part| part.plan.stack.stack.clone()))
    }

    /// Previews every member under its plan, to find what no longer fits before anything has changed.
    pub async fn check(&self, request: &Request) -> Result<EstateRun> {
        let request = request.previewed();
        let schedule = Schedule::new(&self.estate, &request).await;
        let mut requests = schedule.requests(&request);
        for (request, saved) in requests.iter_mut().zip(&self.plans) {
            *request = request.as_ref().map(|request| saved.constrain(request)).transpose()?;
        }
        Ok(EstateRun::start(&self.estate, &request, requests, schedule))
    }
}

pub(super) async fn save(estate: &Estate, preview: &EstateReport, path: &Path) -> Result<()> {
    let mut stacks = Vec::new();
    for (member, previewed) in estate.members.iter().zip(&preview.members) {
        let (Ok(stack), Some(plan)) = (&member.stack, &previewed.plan) else {
            return Err(Error::other(format!("{} has no plan to save", member.name())));
        };
        let state = Snapshot { secrets_providers: previewed.key.clone(), ..Snapshot::default() };
        let sealed = approval::seal(plan, &state, &previewed.scrubber, stack.keys()).await;
        let plan = sealed.context(member.name())?;
        stacks.push(Part { path: member.path.clone(), needs: previewed.needs.clone(), plan });
    }
    let path = path.to_owned();
    blocking::run(move || approval::write(&File { plumb_estate_plan: VERSION, stacks }, &path))
        .await
}

pub(super) async fn open(estate: &Estate, path: &Path) -> Result<SavedEstatePlan> {
    let file = path.to_owned();
    let reading = move || {
        parse(&input::read_text(&file, Limit::GENERATED)?).with_context(|| cannot_use(&file))
    };
    let mut places = Vec::new();
    let mut plans = Vec::new();
    let mut members = Vec::new();
    for Part { path, needs, plan } in blocking::run(reading).await? {
        let Some(place) = estate.members.iter().position(|member| member.path == path) else {
            let message =
                format!("the plan is for {} in {}, which is not here", plan.stack, path.display());
            return Err(Error::other(message)
                .with_hint("use the folder and the --stack that it was made with"));
        };
        let member = &estate.members[place];
        let opening = async { member.stack.clone()?.open_plan(plan).await };
        let saved = opening.await.context(member.name())?;
        members.push(MemberReport {
            name: member.name(),
            standing: Standing::Succeeded,
            needs,
            summary: Some(Summary::of_plan(&saved.plan)),
            plan: Some(saved.plan.clone()),
            key: None,
            scrubber: saved.request.scrubber.clone(),
        });
        places.push(place);
        plans.push(saved);
    }
    let operation = plans.first().map_or(Operation::Update, |saved| saved.request.operation);
    let preview = EstateReport { operation, members, refusal: None };
    Ok(SavedEstatePlan { estate: estate.with_members(places), preview, plans })
}

fn cannot_use(path: &Path) -> String {
    format!("cannot use the plan {}", path.display())
}

fn parse(text: &str) -> Result<Vec<Part<SavedPlan>>> {
    let refuse = |why: String| {
        Error::other(why).with_hint("make a new one with `plumb preview --all --save-plan FILE`")
    };
    let kind: Kind =
        serde_json::from_str(text).map_err(|error| refuse(format!("it is not a plan: {error}")))?;
    match kind.plumb_estate_plan {
        Some(VERSION) => {}
        Some(other) => {
            return Err(refuse(format!(
                "its format is version {other}, and this plumb reads up to version {VERSION}"
            )));
        }
        None => {
            let stack = SavedPlan::parse(text)?.stack;
            return Err(Error::new(ErrorKind::Usage, format!("it is for {stack} alone"))
                .with_hint("leave out --all, and apply it in that project"));
        }
    }
    let file: File<&RawValue> =
        serde_json::from_str(text).map_err(|error| refuse(format!("it is damaged: {error}")))?;
    let count = file.stacks.len();
    let paths: BTreeSet<_> = file.stacks.iter().map(|part| &part.path).collect();
    if paths.len() < count
        || file.stacks.iter().flat_map(|part| &part.needs).any(|need| *need >= count)
    {
        return Err(refuse("it is damaged: its list of stacks does not add up".into()));
    }
    let part = |Part { path, needs, plan }: Part<&RawValue>| {
        Ok(Part { path, needs, plan: SavedPlan::parse(plan.get())? })
    };
    file.stacks.into_iter().map(part).collect()
}
