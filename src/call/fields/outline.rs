//! The fields as a model is shown them: each with a plain schema of its own, free of references and `x-` keys.

use serde_json::{Map, Value, json};

use super::schema::Shape;
use crate::call::Call;
use crate::review;

impl Call {
    pub(in crate::call) fn fields_to_review(&self) -> Vec<review::Field> {
        let Some(schema) = self.field_schema() else { return Vec::new() };
        let values = self.fields();
        let shown = schema.fields.iter().map(|field| {
            let group = field.group.map_or("", |group| &schema.groups[group].description);
            let description = [group, &field.wording.description].into_iter().filter(|text| !text.is_empty());
            let value = values.iter().find(|filled| filled.path == field.path).map(|filled| filled.value.clone());
            review::Field {
                path: field.path.clone(),
                schema: outline(&field.shape, &description.collect::<Vec<_>>().join(": ")),
                value: value.unwrap_or_default(),
            }
        });
        shown.collect()
    }
}

fn outline(shape: &Shape, description: &str) -> Value {
    let mut schema = match shape {
        Shape::Text => json!({ "type": "string" }),
        Shape::Fact(kind) => json!({ "type": "string", "format": kind }),
        Shape::DateTime => json!({ "type": "string", "format": "date-time" }),
        Shape::Number { is_whole, .. } => json!({ "type": if *is_whole { "integer" } else { "number" } }),
        Shape::Boolean => json!({ "type": "boolean" }),
        Shape::Enum(options) => json!({ "enum": Vec::from_iter(options.iter().map(|(option, _)| option)) }),
        Shape::Array(items) => json!({ "type": "array", "items": outline(items, "") }),
        Shape::Object(properties) => {
            let each =
                properties.iter().map(|it| (it.wording.name.clone(), outline(&it.shape, &it.wording.description)));
            json!({ "type": "object", "properties": Map::from_iter(each) })
        }
        Shape::Union(shapes) => json!({ "anyOf": Vec::from_iter(shapes.iter().map(|shape| outline(shape, ""))) }),
        Shape::Any => json!({}),
    };
    if !description.is_empty() {
        schema["description"] = description.into();
    }
    schema
}
