//! Pages in the shapes that common generators give them, and their Markdown.

use super::*;

fn converted_at(address: &str, html: &str) -> Converted {
    convert(html, &Url::parse(address).unwrap(), Extent::MainContent).unwrap()
}

fn converted(html: &str) -> Converted {
    converted_at("http://localhost/page", html)
}

#[track_caller]
fn check(html: &str, expected: &str) {
    assert_eq!(converted(html).markdown, expected, "{html}");
}

#[test]
fn content_beside_an_article_or_a_main_is_kept() {
    for html in [
        "<div><p>The real content.</div><article><a href=/x>Teaser</a></article>",
        "<article>First post</article><article>The real content.</article>",
        "<main>Teaser</main><div>The real content.</div>",
        "<main><p>Question</main><main><p>The real content.</main>",
        "<h1>Index</h1><nav><a href=/x>The real content.</a></nav>",
        "<nav><a href=/>Home</a><main>The real content.</main>",
        "<p>Forum<noscript><p>The real content.</p></noscript>",
        "<x-a><template shadowrootmode=open><p>The real content.</p></template></x-a>",
        "<button aria-controls=a>Why?</button><div id=a hidden>The real content.</div>",
        "<details><summary>More</summary>The real content.</details>",
    ] {
        let markdown = converted(html).markdown;
        assert!(markdown.contains("The real content."), "{html}: {markdown}");
    }
}

#[test]
fn what_is_left_out_is_counted() {
    let page = converted("<nav>Menu</nav><main>Text<p hidden>Error</main>");
    assert_eq!(page.markdown, "Text");
    assert_eq!(page.left_out, "MenuError".len());
}

#[test]
fn a_streamed_part_replaces_its_fallback() {
    check(
        "<main><!--$?--><template id=B:0></template><p>Loading</p><!--/$--><p>Last</p></main>\
         <div hidden id=S:0><p>First</p><template id=P:1></template></div>\
         <div hidden id=S:1><p>Second</p></div>",
        "First\n\nSecond\n\nLast",
    );
}

#[test]
fn each_tab_has_its_name() {
    check(
        "<div><ul role=tablist><li role=tab>macOS<li role=tab>Linux</ul>\
         <div role=tabpanel>brew</div><div role=tabpanel hidden>apt</div></div>",
        "**macOS**\n\nbrew\n\n**Linux**\n\napt",
    );
}

#[test]
fn notation_keeps_its_meaning() {
    check("2<sup>31</sup> and 2<sup>n+1</sup>", "2^31 and 2^(n+1)");
    check("H<sub>2</sub>O", "H_(2)O");
    check("<code>2<sup>8</sup></code>", "`2^8`");
    check("<del>10</del> 8", "~~10~~ 8");
    check(r"<span class=math>\(x_1\)</span>", r"\(x_1\)");
    check(
        "<math><mfrac><mn>1</mn><msup><mi>x</mi><mn>2</mn></msup></mfrac></math>",
        r"$\frac{1}{x^2}$",
    );
    check(
        "<span class=katex-mathml><math><semantics><mi>a</mi>\
         <annotation encoding=application/x-tex>a_1</annotation></semantics></math></span>\
         <span class=katex-html>a1</span>",
        "$a_1$",
    );
}

#[test]
fn code_is_plain() {
    for html in [
        "<pre><a href=/a>a</a>\n  2<button>Copy</button></pre>",
        "<pre><a href=#1 data-nosnippet>1</a>a\n<a href=#2 data-nosnippet>2</a>  2</pre>",
        "<pre><code><div class=token-line>a<br></div><div class=token-line>  2<br></div></code>",
        "<pre><span class=line>a</span>\n<span class=line>  2</span></pre>",
        "<table><tr><td class=linenos><pre>1\n2</pre><td><pre>a\n  2\n</pre></table>",
    ] {
        check(html, "```\na\n  2\n```");
    }
}

#[test]
fn links_that_say_nothing_go() {
    check(
        "<h2><a href=#a>§</a><a href=page#a>Title</a></h2><a href=/run title=Run></a>",
        "## Title",
    );
}

#[test]
fn every_cell_stays_under_its_head() {
    check(
        "<table><thead><tr><td>Name<th colspan=2>Size</thead>\
         <tr><th rowspan=2>a<td><p>1<td>2<tr><td>3<td>4</table>",
        "| Name | Size | Size |\n| --- | --- | --- |\n| a | 1 | 2 |\n| a | 3 | 4 |",
    );
    check(
        "<table><thead><tr><th rowspan=2>Name<th>Size</thead><tr><td>a<td>1</table>",
        "| Name | Size |\n| --- | --- |\n| a | 1 |",
    );
}

#[test]
fn a_fragment_is_found_without_changing_the_text() {
    let html = "<p>Top</p><section id='a b'><h2>One</h2></section><a name=two></a><p>Two\
                <pre><a id=1 data-nosnippet>1</a>x\n<a id=2 data-nosnippet>2</a>y</pre>";
    for (fragment, start) in [("a%20b", "## One"), ("two", "Two"), ("2-5", "y\n")] {
        let page = converted_at(&format!("http://localhost/#{fragment}"), html);
        assert_eq!(page.markdown, converted(html).markdown);
        assert!(page.markdown[page.section_start.unwrap()..].starts_with(start));
    }
}

#[test]
fn only_a_prompt_refresh_to_another_page_is_a_redirect() {
    for (content, expected) in [
        ("0; URL='/new'", Some(true)),
        ("5,/new", Some(true)),
        ("900;url=/new", Some(false)),
        ("0;url=/page", None),
        ("5", None),
    ] {
        let page = converted(&format!("<meta http-equiv=Refresh content=\"{content}\">"));
        let is_redirect = page.refresh.map(|refresh| refresh.is_redirect);
        assert_eq!(is_redirect, expected, "{content}");
    }
}
