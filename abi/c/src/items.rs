//! Finding the records, scalars and constants in the source.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Expr, Fields, Ident, ImplItem, Token, Type, Visibility};

use crate::Result;

/// Files that the header spells out by hand, or has no use for.
const NOT_READ: [&str; 3] = ["errno", "lib", "slice"];

/// By public module, which is empty for the crate's root, and by name.
pub type Items = BTreeMap<Name, Item>;
pub type Name = (String, String);

pub enum Item {
    Record(Vec<(String, Type)>),
    /// With its constants, and what Rust writes after one to get its number.
    Scalar(Type, Vec<(String, Expr)>, &'static str),
    Alias(Type),
    Constant(Expr),
}

pub fn read(source: &Path) -> Result<Items> {
    let mut items = Items::new();
    for entry in fs::read_dir(source)? {
        let path = entry?.path();
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        if NOT_READ.contains(&&*stem) || path.extension() != Some("rs".as_ref()) {
            continue;
        }
        // These two are private, and exported from another place.
        let module = match &*stem {
            "module" => "",
            "options" => "net",
            other => other,
        };
        let file = syn::parse_file(&fs::read_to_string(&path)?)
            .map_err(|cause| format!("{}: {cause}", path.display()))?;
        for item in file.items {
            add(&mut items, module, item)?;
        }
    }
    Ok(items)
}

fn add(items: &mut Items, module: &str, item: syn::Item) -> Result<()> {
    let name = |ident: &Ident| (module.to_owned(), ident.to_string());
    match item {
        syn::Item::Struct(it) if it.attrs.iter().any(|it| it.path().is_ident("repr")) => {
            let item = match it.fields {
                Fields::Unnamed(inner) => {
                    Item::Scalar(inner.unnamed[0].ty.clone(), Vec::new(), ".0")
                }
                fields => {
                    let named = |it: syn::Field| Some((it.ident?.to_string(), it.ty));
                    Item::Record(fields.into_iter().filter_map(named).collect())
                }
            };
            items.insert(name(&it.ident), item);
        }
        syn::Item::Type(it) => drop(items.insert(name(&it.ident), Item::Alias(*it.ty))),
        syn::Item::Const(it) if matches!(it.vis, Visibility::Public(_)) => {
            items.insert(name(&it.ident), Item::Constant(*it.expr));
        }
        syn::Item::Impl(it) => {
            if let Type::Path(owner) = &*it.self_ty
                && let Some(owner) = owner.path.get_ident()
                && let Some(Item::Scalar(_, constants, _)) = items.get_mut(&name(owner))
            {
                constants.extend(it.items.into_iter().filter_map(|item| match item {
                    ImplItem::Const(it) => Some((it.ident.to_string(), it.expr)),
                    _ => None,
                }));
            }
        }
        syn::Item::Macro(it) if it.mac.path.segments[0].ident == "bitflags" => {
            let sets = flag_sets.parse2(it.mac.tokens)?;
            items.extend(sets.into_iter().map(|(ident, set)| (name(&ident), set)));
        }
        _ => {}
    }
    Ok(())
}

/// The body of a `bitflags!`.
fn flag_sets(input: ParseStream) -> syn::Result<Vec<(Ident, Item)>> {
    let mut sets = Vec::new();
    while !input.is_empty() {
        input.call(Attribute::parse_outer)?;
        input.parse::<Visibility>()?;
        input.parse::<Token![struct]>()?;
        let name = input.parse()?;
        input.parse::<Token![:]>()?;
        let (bits, mut flags, body) = (input.parse()?, Vec::new(), {
            let body;
            syn::braced!(body in input);
            body
        });
        while !body.is_empty() {
            body.call(Attribute::parse_outer)?;
            body.parse::<Token![const]>()?;
            let flag = body.parse::<Ident>()?.to_string();
            body.parse::<Token![=]>()?;
            flags.push((flag, body.parse()?));
            body.parse::<Token![;]>()?;
        }
        sets.push((name, Item::Scalar(bits, flags, ".bits()")));
    }
    Ok(sets)
}
