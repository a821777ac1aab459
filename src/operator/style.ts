export const STYLE = `
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --text: #1b2029; --dim: #59626f; --line: #dde1e7;
  --link: #0a5cc2; --good: #17753a; --warn: #8a5a00; --bad: #bd2430; --bar: #3f7fd9; --bar2: #9467d6 }
@media (prefers-color-scheme: dark) {
  :root { --page: #101318; --card: #191e26; --text: #e6e9ee; --dim: #9aa4b2; --line: #2c333e;
    --link: #79b4ff; --good: #57cc7f; --warn: #e5b54d; --bad: #ff8289 }
}
* { box-sizing: border-box }
body { margin: 0 auto; max-width: 62rem; padding: 1.25rem 1rem 3rem; background: var(--page); color: var(--text);
  font: 15px/1.45 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { margin: 0; font-size: 1.5rem; color: var(--tone) }
h2 { margin: 1.75rem 0 .5rem; font-size: 1rem }
p { margin: .3rem 0 0 }
a { color: var(--link) }
code { font: .9em ui-monospace, monospace }
.dim { color: var(--dim); font-weight: 400 }
.good { --tone: var(--good) } .warn { --tone: var(--warn) } .bad { --tone: var(--bad) }
.card, figure, .counts div { margin: 0; padding: .8rem 1rem; background: var(--card); border: 1px solid var(--line); border-radius: 8px }
header.card { border-left: 6px solid var(--tone) }
.counts, .charts { display: grid; gap: .75rem; margin: .75rem 0 0 }
.counts { grid-template-columns: repeat(3, 1fr) }
.counts dt { color: var(--dim) }
.counts dd { margin: 0; font-size: 1.6rem; font-weight: 600; color: var(--tone, inherit) }
.charts { grid-template-columns: repeat(auto-fit, minmax(16rem, 1fr)) }
figcaption, .axis { display: flex; justify-content: space-between }
.axis { font-size: .8rem }
.bars { display: flex; align-items: end; gap: 2px; height: 5rem; margin: .6rem 0 .2rem; border-bottom: 1px solid var(--line) }
.bars i { flex: 1; background: var(--bar); border-radius: 2px 2px 0 0 }
figure + figure i { --bar: var(--bar2) }
ul.card { padding-block: 0; list-style: none }
li { display: grid; grid-template-columns: 15rem 1fr auto; gap: .1rem 1rem; padding: .55rem 0 }
li + li { border-top: 1px solid var(--line) }
li > :last-child { white-space: nowrap; color: var(--dim) }
li code { display: block; color: var(--bad) }
@media (max-width: 42rem) {
  li { grid-template-columns: 1fr auto }
  li > :nth-child(2) { grid-area: 2 / 1 / 3 / 3 }
}
`;
