//! Spelling the items in C, each after those that it needs.

use std::collections::BTreeSet;
use std::fmt::Write;

use heck::ToSnakeCase;
use syn::{BinOp, Expr, GenericArgument, Lit, PathArguments, ReturnType, Type, TypeBareFn};

use crate::items::{Item, Items, Name};
use crate::{Result, View};

const START: &str = "/* Made from abi/src, which documents each name. */
#pragma once

#include <sys/types.h>

struct nb_str {
\tconst char *data;
\tsize_t len;
};
";

struct Writer<'a> {
    items: &'a Items,
    /// The C names that are written, or being written.
    begun: BTreeSet<String>,
    header: String,
    facts: String,
}

pub fn view(items: &Items) -> Result<View> {
    let mut writer = Writer {
        items,
        begun: BTreeSet::new(),
        header: START.into(),
        facts: String::new(),
    };
    for name in items.keys() {
        writer
            .define(name)
            .map_err(|cause| format!("{}: {cause}", rust_path(name)))?;
    }
    Ok(View {
        header: writer.header,
        facts: format!("[{}]", writer.facts),
    })
}

fn rust_path((module, name): &Name) -> String {
    format!("abi::{module}::{name}").replace("::::", "::")
}

fn c_name((module, name): &Name) -> String {
    format!("nb_{module}_{}", name.to_snake_case()).replace("__", "_")
}

/// Steps round C's keywords.
fn field_name(name: &str) -> String {
    let is_taken = ["default", "register", "signed", "switch"].contains(&name);
    format!("{name}{}", if is_taken { "_" } else { "" })
}

fn primitive(name: &str) -> Option<String> {
    Some(match name {
        "bool" => "bool".into(),
        "usize" => "size_t".into(),
        "Errno" => "int".into(),
        "Str" => "struct nb_str".into(),
        "u8" | "u16" | "u32" | "u64" => format!("uint{}_t", &name[1..]),
        "i8" | "i16" | "i32" | "i64" => format!("int{}_t", &name[1..]),
        _ => return None,
    })
}

impl Writer<'_> {
    fn fact(&mut self, c: &str, rust: &str) -> Result<()> {
        Ok(writeln!(self.facts, "({c:?}, {rust} as i128),")?)
    }

    /// Writes an item unless that is done, and gives what C calls it.
    fn define(&mut self, name: &Name) -> Result<String> {
        let (item, c, rust) = (&self.items[name], c_name(name), rust_path(name));
        let spelling = match item {
            Item::Record(_) => format!("struct {c}"),
            Item::Scalar(..) | Item::Alias(_) => format!("{c}_t"),
            Item::Constant(_) => c.to_uppercase(),
        };
        if !self.begun.insert(spelling.clone()) {
            return Ok(spelling);
        }
        match item {
            Item::Record(fields) => {
                let mut body = String::new();
                for (field, kind) in fields {
                    let member = field_name(field);
                    writeln!(body, "\t{};", self.declare(&name.0, kind, &member)?)?;
                    let offset = format!("core::mem::offset_of!({rust}, {field})");
                    self.fact(&format!("offsetof({spelling}, {member})"), &offset)?;
                    let size = format!("size_of_field(|it: &{rust}| &it.{field})");
                    self.fact(&format!("sizeof((({spelling} *)0)->{member})"), &size)?;
                }
                writeln!(self.header, "\n{spelling} {{\n{body}}};")?;
            }
            Item::Scalar(kind, ..) | Item::Alias(kind) => {
                let declaration = self.declare(&name.0, kind, &spelling)?;
                writeln!(self.header, "\ntypedef {declaration};")?;
            }
            Item::Constant(value) => {
                self.constant(&name.0, &spelling, &rust, value)?;
                return Ok(spelling);
            }
        }
        if let Item::Scalar(_, constants, number) = item {
            for (constant, value) in constants {
                let c = format!("{}_{constant}", c.to_uppercase());
                let rust = format!("{rust}::{constant}{number}");
                self.constant(&name.0, &c, &rust, value)?;
            }
        }
        for (c, rust_call) in [("sizeof", "size_of"), ("_Alignof", "align_of")] {
            let value = format!("{rust_call}::<{rust}>()");
            self.fact(&format!("{c}({spelling})"), &value)?;
        }
        Ok(spelling)
    }

    /// One that takes more than arithmetic is left out.
    fn constant(&mut self, module: &str, c: &str, rust: &str, value: &Expr) -> Result<()> {
        if let Some(value) = self.number(module, value) {
            writeln!(self.header, "#define {c} {value}")?;
            self.fact(c, rust)?;
        }
        Ok(())
    }

    fn number(&self, module: &str, value: &Expr) -> Option<u64> {
        match value {
            Expr::Lit(it) => match &it.lit {
                Lit::Int(number) => number.base10_parse().ok(),
                _ => None,
            },
            Expr::Call(it) => {
                let Expr::Path(function) = &*it.func else {
                    return None;
                };
                match &*function.path.segments.last()?.ident.to_string() {
                    "Self" => self.number(module, it.args.first()?),
                    "empty" => Some(0),
                    _ => None,
                }
            }
            Expr::Binary(it) => {
                let [left, right] = [&it.left, &it.right].map(|it| self.number(module, it));
                match it.op {
                    BinOp::Shl(_) => Some(left? << right?),
                    BinOp::Mul(_) => Some(left? * right?),
                    _ => None,
                }
            }
            Expr::Path(it) => {
                let name = self.resolve(module, &it.path).ok()?;
                match &self.items[&name] {
                    Item::Constant(value) => self.number(&name.0, value),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// A bare name is of the same module, or else of the only one that has it.
    fn resolve(&self, module: &str, path: &syn::Path) -> Result<Name> {
        let mut parts = path.segments.iter().rev().map(|it| it.ident.to_string());
        let name = parts.next().unwrap_or_default();
        let near = (parts.next().unwrap_or(module.into()), name);
        let namesakes = Vec::from_iter(self.items.keys().filter(|it| it.1 == near.1));
        match namesakes[..] {
            _ if self.items.contains_key(&near) => Ok(near),
            [only] => Ok(only.clone()),
            _ => Err(format!("{} is not the name of one C type", near.1).into()),
        }
    }

    /// Declares `inner`, which is a name with any stars and brackets that it has gathered.
    fn declare(&mut self, module: &str, kind: &Type, inner: &str) -> Result<String> {
        let mut pointer = |to: &Type, is_mutable: bool| match to {
            Type::Array(_) => {
                let array = self.declare(module, to, &format!("(*{inner})"))?;
                Ok(format!("{}{array}", if is_mutable { "" } else { "const " }))
            }
            _ if is_mutable => self.declare(module, to, &format!("*{inner}")),
            _ => self.declare(module, to, &format!("const *{inner}")),
        };
        match kind {
            Type::Ptr(it) => pointer(&it.elem, it.mutability.is_some()),
            Type::Reference(it) => pointer(&it.elem, it.mutability.is_some()),
            Type::Array(it) => {
                let len = self
                    .number(module, &it.len)
                    .ok_or("a length is no number")?;
                self.declare(module, &it.elem, &format!("{inner}[{len}]"))
            }
            Type::BareFn(it) => self.function(module, it, inner),
            Type::Path(it) => self.named(module, &it.path, inner),
            _ => Err(format!("the type of {inner} has no C form").into()),
        }
    }

    fn named(&mut self, module: &str, path: &syn::Path, inner: &str) -> Result<String> {
        let last = path.segments.last().ok_or("a path is empty")?;
        let argument = match &last.arguments {
            PathArguments::AngleBracketed(it) => it.args.first(),
            _ => None,
        };
        let base = match (&*last.ident.to_string(), argument) {
            ("Handle", _) => return Ok(format!("void *{inner}")),
            ("Option", Some(GenericArgument::Type(it))) => return self.declare(module, it, inner),
            ("Slice", Some(GenericArgument::Type(it))) => self.slice(module, it)?,
            (name, _) => match primitive(name) {
                Some(primitive) => primitive,
                None => self.define(&self.resolve(module, path)?)?,
            },
        };
        Ok(format!("{base} {inner}"))
    }

    fn slice(&mut self, module: &str, item: &Type) -> Result<String> {
        let Type::Path(syn::TypePath { path, .. }) = item else {
            return Err("the items of a slice need a name".into());
        };
        let stem = match self.resolve(module, path) {
            Ok(name) => c_name(&name)["nb_".len()..].to_owned(),
            Err(_) => path.require_ident()?.to_string().to_snake_case(),
        };
        let spelling = format!("struct nb_slice_{stem}");
        if self.begun.insert(spelling.clone()) {
            let data = self.declare(module, item, "const *data")?;
            writeln!(
                self.header,
                "\n{spelling} {{\n\t{data};\n\tsize_t len;\n}};"
            )?;
        }
        Ok(spelling)
    }

    fn function(&mut self, module: &str, function: &TypeBareFn, inner: &str) -> Result<String> {
        let mut parameters = Vec::new();
        for input in &function.inputs {
            let name = input.name.as_ref().map(|it| field_name(&it.0.to_string()));
            parameters.push(self.declare(module, &input.ty, &name.unwrap_or_default())?);
        }
        if parameters.is_empty() {
            parameters.push("void".into());
        }
        let call = format!("(*{inner})({})", parameters.join(", "));
        match &function.output {
            ReturnType::Default => Ok(format!("void {call}")),
            ReturnType::Type(_, result) => match &**result {
                Type::Never(_) => Ok(format!("void {call} __dead2")),
                result => self.declare(module, result, &call),
            },
        }
    }
}
