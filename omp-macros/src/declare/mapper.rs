//! `#[declare_mapper]` and `#[derive(Plain)]`.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Field, Ident, Member, Result, Token, Type, parse_quote};

use crate::check::free_names;
use crate::emit::tokens::{hidden, mapper_type, motion, near, runtime};
use crate::errors::suggestion;
use crate::parse::print::Print;
use crate::parse::tree::{Expr, Id, Kind};
use crate::parse::words::mentions;
use crate::parse::words::{field_name, is_same_field};
use crate::parse::{Leaf, ListItem, MapClause, MapType};

pub fn declare(clauses: TokenStream, item: TokenStream) -> TokenStream {
    let expand = || Mapper::parse.parse2(clauses)?.implement(&syn::parse2(item.clone())?, false);
    let implementation = expand().unwrap_or_else(Error::into_compile_error);
    quote!(#item #implementation)
}

pub fn plain(item: TokenStream) -> TokenStream {
    syn::parse2(item)
        .and_then(|input| Mapper::default().implement(&input, true))
        .unwrap_or_else(Error::into_compile_error)
}

#[derive(Default)]
struct Mapper {
    name: Option<Ident>,
    maps: Vec<MapClause>,
}

/// How a mapper treats one field.
struct Treatment<'a> {
    to: bool,
    from: bool,
    present: bool,
    mapper: Option<&'a Ident>,
    /// The end of its section, and whether that is inclusive.
    prefix: Option<(&'a Expr, bool)>,
}

impl Treatment<'_> {
    const WITHOUT_CLAUSE: Self = Self { to: true, from: true, present: false, mapper: None, prefix: None };
}

/// The field that an item names, or `None` for `self`.
fn member_of(item: &ListItem) -> Result<Option<Member>> {
    match (item.name() == "self", &item.members[..]) {
        (true, []) => Ok(None),
        (true, [member]) => Ok(Some(member.clone())),
        (false, []) => Ok(Some(Member::Named(item.name().clone()))),
        _ => Err(item.error("a mapper names its own type's fields; give the inner type a mapper of its own")),
    }
}

impl Mapper {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut this = Self::default();
        if input.peek(Ident::peek_any) && !input.peek2(syn::token::Paren) {
            this.name = Some(input.call(Ident::parse_any)?).filter(|name| name != "default");
            input.parse::<Option<Token![:]>>()?;
        }
        loop {
            while input.parse::<Option<Token![,]>>()?.is_some() {}
            if input.is_empty() {
                return Ok(this);
            }
            let word = input.call(Ident::parse_any)?;
            if word != "map" {
                return Err(Error::new(word.span(), "a mapper takes a name first, and then `map` clauses"));
            }
            let content;
            syn::parenthesized!(content in input);
            let map = MapClause::parse("map", &content, Leaf::Data)?;
            if map.always {
                return Err(Error::new(word.span(), "`always` goes on the construct's clause, which passes it on"));
            }
            this.maps.push(map);
        }
    }

    fn items(&self) -> impl Iterator<Item = (&MapClause, &ListItem)> {
        self.maps.iter().flat_map(|map| map.items.iter().map(move |item| (map, item)))
    }

    /// `None` if the mapper leaves the field out.
    fn treatment(&self, member: &Member) -> Result<Option<Treatment<'_>>> {
        let naming = |wanted: Option<&Member>| {
            self.items()
                .filter(|(_, item)| {
                    member_of(item).is_ok_and(|named| named.as_ref().map(field_name) == wanted.map(field_name))
                })
                .collect::<Vec<_>>()
        };
        let clauses = Some(naming(Some(member))).filter(|own| !own.is_empty()).unwrap_or_else(|| naming(None));
        let Some(&(first, item)) = clauses.first() else {
            return Ok(self.maps.is_empty().then_some(Treatment::WITHOUT_CLAUSE));
        };
        let prefix = match item.section.first().map(|dimension| &dimension.range.bare().kind) {
            None => None,
            Some(Kind::Range { start, is_inclusive, end })
                if start.as_ref().is_none_or(|it| it.as_integer() == Some(0)) =>
            {
                end.as_deref().map(|end| (end, *is_inclusive))
            }
            Some(_) => {
                return Err(
                    item.error("a mapper's section starts at 0, since the field keeps its type and its indices")
                );
            }
        };
        let any = |test: fn(MapType) -> bool| clauses.iter().any(|(map, _)| test(map.kind));
        Ok(Some(Treatment {
            to: any(MapType::copies_in),
            from: any(MapType::copies_back),
            present: clauses.iter().any(|(map, _)| map.present),
            mapper: first.mapper.as_ref(),
            prefix,
        }))
    }

    fn implement(&self, input: &DeriveInput, plain: bool) -> Result<TokenStream> {
        let mut parts = Parts { input, plain, shapes: Vec::new(), bounds: Vec::new() };
        let (visit, has_field, dense) = match &input.data {
            Data::Struct(data) => {
                let members: Vec<_> = data.fields.members().collect();
                self.check_names(&members)?;
                let visits = data.fields.iter().zip(&members).map(|(field, member)| {
                    let treatment = self.treatment(member)?;
                    let visit = parts.field(field, quote!(&raw mut (*this).#member), treatment.as_ref(), &members);
                    let must_be_present = treatment.is_some_and(|it| it.present);
                    Ok(if must_be_present {
                        quote!(__omp::Visitor::present(visitor, |visitor| { #visit });)
                    } else {
                        visit
                    })
                });
                let visits = visits.collect::<Result<TokenStream>>()?;
                let types: Vec<_> = data.fields.iter().map(|field| &field.ty).collect();
                let has_field = self.maps.is_empty().then(|| {
                    let fields = types.iter().map(|written| parts.as_field(written, None));
                    quote!(#(|| #fields::has_part(::core::mem::offset_of!(Self, #members), offset, part))*)
                });
                (visits, has_field, quote!(::core::mem::size_of::<Self>() == 0 #(+ ::core::mem::size_of::<#types>())*))
            }
            Data::Enum(_) if !self.maps.is_empty() => {
                return Err(Error::new(
                    self.maps[0].items[0].span(),
                    "an enum's mapper maps all of it, and takes no clauses",
                ));
            }
            Data::Enum(data) => {
                let arms = data.variants.iter().map(|variant| {
                    let (name, members) = (&variant.ident, variant.fields.members());
                    let bindings: Vec<_> =
                        (0..variant.fields.len()).map(|index| format_ident!("field_{index}")).collect();
                    let all = Treatment::WITHOUT_CLAUSE;
                    let visits = variant.fields.iter().zip(&bindings).map(|(field, binding)| {
                        parts.field(field, quote!(__omp::project(this, #binding)), Some(&all), &[])
                    });
                    quote!(Self::#name { #(#members: ref #bindings),* } => { #(#visits)* })
                });
                let arms: Vec<_> = arms.collect();
                (
                    quote!(unsafe { __omp::Visitor::variant(visitor, this) }; match *unsafe { &*this } { #(#arms)* }),
                    None,
                    quote!(false),
                )
            }
            Data::Union(data) => {
                return Err(Error::new(data.union_token.span, "a union cannot be mapped; use an enum"));
            }
        };

        let Parts { shapes, bounds, .. } = parts;
        let mut generics = input.generics.clone();
        generics.make_where_clause().predicates.extend(bounds);
        let ((parameters, arguments, bounds), name) = (generics.split_for_impl(), &input.ident);
        let (runtime, mapper) = (runtime(), mapper_type(self.name.as_ref()));
        let partial = (!self.maps.is_empty()).then(|| quote!(.chosen()));
        let mut plain_generics = generics.clone();
        plain_generics.make_where_clause().predicates.extend(generics.lt_token.map(|_| -> syn::WherePredicate {
            parse_quote!(Self: ::core::marker::Copy + ::core::marker::Send + ::core::marker::Sync + 'static)
        }));
        let plain_bounds = &plain_generics.where_clause;
        let plain = plain.then(|| {
            quote_spanned! {near(name.span())=>
                #[diagnostic::do_not_recommend]
                unsafe impl #parameters __omp::Plain for #name #arguments #plain_bounds {}
            }
        });
        Ok(quote! {
            #[allow(unused_variables, unused_parens)]
            const _: () = {
                use #runtime as __omp;

                #[diagnostic::do_not_recommend]
                unsafe impl #parameters __omp::Map<#mapper> for #name #arguments #bounds {
                    const SHAPE: __omp::Shape = __omp::Shape::record(&[#(#shapes),*], #dense) #partial;

                    unsafe fn visit<__Visitor: __omp::Visitor>(this: *mut Self, visitor: &mut __Visitor) {
                        #visit
                    }

                    fn has_field(offset: usize, part: ::core::any::TypeId) -> bool {
                        false #has_field
                    }
                }
                #plain
            };
        })
    }

    fn check_names(&self, members: &[Member]) -> Result<()> {
        for (_, item) in self.items() {
            if member_of(item)?.is_some_and(|member| !members.iter().any(|it| is_same_field(it, &member))) {
                let names: Vec<_> = members.iter().map(|member| member.to_token_stream().to_string()).collect();
                return Err(item.error(format!(
                    "there is no such field{}",
                    suggestion(item.name(), names.iter().map(String::as_str))
                )));
            }
        }
        Ok(())
    }
}

struct Parts<'a> {
    input: &'a DeriveInput,
    plain: bool,
    shapes: Vec<TokenStream>,
    bounds: Vec<syn::WherePredicate>,
}

impl Parts<'_> {
    /// `<written as Trait>`. Fields of one type get the first one's tokens, and so one error between them.
    fn as_field(&self, written: &Type, mapper: Option<&Ident>) -> TokenStream {
        let fields: Vec<_> = match &self.input.data {
            Data::Struct(data) => data.fields.iter().collect(),
            Data::Enum(data) => data.variants.iter().flat_map(|variant| &variant.fields).collect(),
            Data::Union(_) => Vec::new(),
        };
        let text = |it: &Type| it.to_token_stream().to_string();
        let first = fields.iter().map(|field| &field.ty).find(|other| text(other) == text(written)).unwrap_or(written);
        let mapper = mapper_type(mapper);
        if self.plain { quote!(<#first as __omp::PlainField>) } else { quote!(<#first as __omp::MappedField<#mapper>>) }
    }

    /// Notes a field's shape and bounds, and gives the statement that visits it at `place`.
    fn field(
        &mut self,
        field: &Field,
        place: TokenStream,
        treatment: Option<&Treatment<'_>>,
        members: &[Member],
    ) -> TokenStream {
        let (written, span) = (&field.ty, Span::call_site().located_at(field.ty.span()));
        let has = |name: &Ident| mentions(written.to_token_stream(), name);
        let parameters: Vec<_> =
            self.input.generics.type_params().map(|it| &it.ident).filter(|name| has(name)).collect();
        let Some(Treatment { to, from, mapper, prefix, .. }) = treatment else {
            self.bounds.extend((!parameters.is_empty()).then(|| parse_quote!(#written: ::core::default::Default)));
            return quote_spanned!(span=> unsafe { __omp::Visitor::unmapped::<#written>(visitor, #place) };);
        };
        let (as_field, mapper, motion) = (self.as_field(written, *mapper), mapper_type(*mapper), motion(*to, from));
        let bound =
            if self.plain { quote_spanned!(span=> __omp::Plain) } else { quote_spanned!(span=> __omp::Map<#mapper>) };
        let is_recursive = has(&self.input.ident) || has(&Ident::new("Self", Span::call_site()));
        // A bound on a type with a lifetime in it would confuse the solver if there were two such.
        if is_recursive || self.input.generics.lifetimes().any(|it| has(&it.lifetime.ident)) {
            self.bounds.extend(parameters.iter().map(|name| -> syn::WherePredicate { parse_quote!(#name: #bound) }));
        } else if !parameters.is_empty() || self.input.generics.const_params().any(|it| has(&it.ident)) {
            self.bounds.push(parse_quote!(#written: #bound));
        }
        self.shapes.push(if is_recursive { quote!(__omp::Shape::STRUCTURED) } else { quote!(#as_field::SHAPE) });
        let Some((end, is_inclusive)) = prefix else {
            return quote!(unsafe { #as_field::show(#place, #motion, visitor) };);
        };
        let whole = hidden("whole");
        let of_whole =
            |(id, name): (Id, &Ident)| match members.iter().any(|it| is_same_field(it, &Member::Named(name.clone()))) {
                true => Some((id, quote!(#whole.#name))),
                false => (name == "self").then(|| (id, quote!(#whole))),
            };
        let end = Fields(free_names(end).into_iter().filter_map(of_whole).collect()).expr(end);
        let len = if *is_inclusive { quote!((#end) + 1) } else { end };
        quote_spanned! {span=>
            let #whole = unsafe { &*this };
            let #whole = ::core::option::Option::Some(#len);
            unsafe {
                __omp::Visitor::pointer::<#written, #mapper>(
                    visitor, __omp::SlicePointer::place(#place), #whole, #motion
                )
            };
        }
    }
}

/// What the names in a section's length stand for.
struct Fields(std::collections::HashMap<Id, TokenStream>);

impl Print for Fields {
    fn replace(&mut self, expr: &Expr) -> Option<TokenStream> {
        self.0.get(&expr.id).cloned()
    }
}
