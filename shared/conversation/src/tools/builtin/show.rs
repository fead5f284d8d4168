//! `show`: a stored value as a figure in the answer.

use serde::Deserialize;
use serde_json::json;

use super::seam::{Builtin, Computation, Plan, Request};
use crate::job::{Input, Job, Task};
use crate::log::{Chart, Figure, Format, Shown};
use crate::value::attachment::{clean_name, extension};
use crate::value::text::{head, is_blank};

pub fn builtin() -> Builtin {
    let schema = json!({"properties": {
        "value": {"type": "string", "description": "A handle"},
        "as": {"type": "string", "enum": ["chart", "table", "map", "file"]},
        "title": {"type": "string"},
        "chart": {"type": "object", "description": "Names columns", "properties": {
            "mark": {"type": "string", "enum": ["bar", "line", "area", "point"]},
            "x": {"type": "string"}, "y": {"type": "string"}, "series": {"type": "string"},
        }},
        "filename": {"type": "string", "description": ".csv, .xlsx or .json for a table"},
    }, "required": ["value", "as"]});
    let description = "Show or offer the user a stored value.";
    Builtin::new("show", description, schema, true, |request| plan(request).unwrap_or_else(Plan::Refuse))
}

#[derive(Deserialize)]
struct Arguments {
    #[serde(rename = "as")]
    figure: Figure,
    title: Option<String>,
    chart: Option<Chart>,
    filename: Option<String>,
}

fn plan(request: &Request) -> Result<Plan, String> {
    let Arguments { figure, title, chart, filename } = request
        .arguments
        .read()
        .map_err(|error| error.to_string().split(" at line ").next().unwrap_or_default().to_owned())?;
    let (version, path) = request.resolved.source("value").ok_or("`value` must be a handle, such as @state:KEY")?;
    let mut shown = Shown {
        key: version.key.clone(),
        seq: version.seq,
        path: path.map(str::to_owned),
        figure,
        title: title.map(|title| head(title.trim(), 300).to_owned()).unwrap_or_default(),
        chart: (figure == Figure::Chart).then(|| chart.unwrap_or_default()),
        rows: None,
        columns: Vec::new(),
        filename: None,
        format: None,
    };
    if figure == Figure::File {
        shown.filename =
            filename.filter(|name| !is_blank(name)).map(|name| clean_name(Some(&name.replace(['/', '\\'], "-"))));
        // A file that is asked for as what it is comes back byte for byte.
        if let Some(file) = version.file.as_ref().filter(|_| path.is_none())
            && shown.filename.as_ref().is_none_or(|name| extension(name) == extension(&file.name))
        {
            shown.filename.get_or_insert_with(|| file.name.clone());
            shown.format = Some(Format::File);
        }
    }
    let input = Input::for_format(version, path, shown.format);
    Ok(Plan::Compute(Box::new(Computation::unsaved(Job::new(Task::Show(Box::new(shown)), vec![input])))))
}
