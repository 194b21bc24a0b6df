const REACH = 20; // pixels

const bytesOf = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));

async function linesOf(packed) {
  const stream = new Blob([bytesOf(packed)]).stream().pipeThrough(new DecompressionStream("deflate"));
  return (await new Response(stream).text()).split("\n");
}

const names = JSON.parse(document.getElementById("names").textContent);
const rows = new Uint32Array(bytesOf(names.rows).buffer);
const [ids, labels] = await Promise.all([names.id, names.label].map((packed) => packed && linesOf(packed)));

for (const map of document.querySelectorAll(".map")) {
  const [ring, tip] = map.querySelectorAll(".ring, .tip");
  const full = Number(map.dataset.full);
  const shares = new (full > 255 ? Uint16Array : Uint8Array)(bytesOf(map.dataset.shares).buffer);

  function show(event) {
    const box = map.getBoundingClientRect();
    let found = null;
    for (let dot = 0; dot < rows.length; dot++) {
      const x = (shares[3 * dot] / full) * box.width;
      const y = (1 - shares[3 * dot + 1] / full) * box.height;
      const gap = Math.hypot(box.left + x - event.clientX, box.top + y - event.clientY);
      if (gap <= (found?.gap ?? REACH)) found = { dot, x, y, gap };
    }
    ring.hidden = tip.hidden = !found;
    if (!found) return;
    const { dot, x, y } = found;
    const recall = `recall ${(shares[3 * dot + 2] / full).toFixed(2)}`;
    tip.textContent = [`row ${rows[dot]}`, ids?.[dot], labels?.[dot], recall].filter(Boolean).join("\n");
    const isLeft = x < box.width / 2;
    Object.assign(ring.style, { left: `${x}px`, top: `${y}px` });
    Object.assign(tip.style, {
      left: isLeft ? `${x + 14}px` : "",
      right: isLeft ? "" : `${box.width - x + 14}px`,
      top: `${y + 10}px`,
    });
  }

  map.addEventListener("pointermove", show);
  map.addEventListener("pointerdown", show);
  map.addEventListener("mouseleave", () => (ring.hidden = tip.hidden = true));
}
