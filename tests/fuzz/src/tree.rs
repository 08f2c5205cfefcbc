//! One change to a JSON value. Most keep its type, or no typed reader would let them through.

use fastrand::Rng;
use serde_json::{Value, json};

const NUMBERS: [i128; 9] =
    [0, 1, -1, 137, i32::MAX as i128, i32::MIN as i128, u32::MAX as i128, i64::MAX as i128, u64::MAX as i128];
#[rustfmt::skip]
const TEXTS: &[&str] = &[
    "", " ", "é", "\u{1b}[2J", "<script>", "=1+1", "0", "-1", "8Ei", "1e38", "main", "a-4294967295-b-4294967295", "0-4294967295",
    "0001-01-01T00:00:00Z", "9999-12-30T22:00:00Z", "-009999-01-03T00:00:00Z",
];

pub(crate) fn mutate(random: &mut Rng, text: &mut Vec<u8>, donor: &[u8]) {
    let donor = serde_json::from_slice(donor).expect("a sample is JSON");
    // libFuzzer's own mutations may have broken the syntax.
    let mut tree = serde_json::from_slice(text).unwrap_or_else(|_| Value::clone(&donor));
    change(random, &mut tree, &donor);
    *text = tree.to_string().into_bytes();
}

fn change(random: &mut Rng, tree: &mut Value, donor: &Value) {
    let (mut own, mut others) = (Vec::new(), Vec::new());
    pointers(tree, String::new(), &mut own);
    pointers(donor, String::new(), &mut others);
    let pointer = &own[random.usize(..own.len())];
    let key = pointer.rsplit('/').next();
    let namesakes: Vec<_> = others.iter().filter(|other| other.rsplit('/').next() == key).collect();
    let namesake = random.choice(namesakes).and_then(|other| donor.pointer(other));

    match (random.u8(..8), tree.pointer_mut(pointer).expect("it was just found")) {
        (0, place) => {
            *place = random.choice([json!(null), json!([]), json!({}), json!([null]), json!(1), json!("a")]).into()
        }
        (1..=3, place) => *place = namesake.cloned().into(),
        (_, Value::Bool(flag)) => *flag = !*flag,
        (_, place @ (Value::Number(_) | Value::Null)) => *place = json!(random.choice(NUMBERS)),
        (4, Value::String(text)) => text.truncate(text.floor_char_boundary(random.usize(..=text.len()))),
        (_, Value::String(text)) => *text = TEXTS[random.usize(..TEXTS.len())].into(),
        (4 | 5, Value::Array(items)) => items.extend(random.choice(items.clone())),
        (_, Value::Array(items)) => items.retain(|_| random.u8(..8) > 0),
        (4 | 5, Value::Object(fields)) => {
            let more = namesake.and_then(Value::as_object).and_then(|other| random.choice(other));
            fields.extend(more.map(|(key, value)| (key.clone(), value.clone())));
        }
        (_, Value::Object(fields)) => fields.retain(|_, _| random.u8(..4) > 0),
    }
}

fn pointers(tree: &Value, root: String, found: &mut Vec<String>) {
    for (key, value) in tree.as_object().into_iter().flatten() {
        pointers(value, format!("{root}/{}", key.replace('~', "~0").replace('/', "~1")), found);
    }
    for (index, item) in tree.as_array().into_iter().flatten().enumerate() {
        pointers(item, format!("{root}/{index}"), found);
    }
    found.push(root);
}
