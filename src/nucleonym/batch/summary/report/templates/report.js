const worms = [...document.querySelectorAll(".worm")];
const tip = document.getElementById("tip");
const filter = document.getElementById("filter");
const applyFilter = () => {
  const text = filter.value.trim().toLowerCase();
  for (const worm of worms) {
    const { name, group } = worm.dataset;
    worm.hidden = !`${name} ${group}`.toLowerCase().includes(text);
  }
};
filter?.addEventListener("input", applyFilter);

for (const block of document.querySelectorAll(".map img")) {
  const rows = block.previousElementSibling.children;
  const cells = block.closest(".map").querySelector(".cells").children;
  let values;
  const cellAt = (event) => {
    values ??= atob(block.nextElementSibling.textContent);
    const box = block.getBoundingClientRect();
    const index = (share, { length }) => Math.max(0, Math.min(length - 1, Math.floor(share * length)));
    const row = index((event.clientY - box.top) / box.height, rows);
    const column = index((event.clientX - box.left) / box.width, cells);
    const start = 4 * (row * cells.length + column);
    const bytes = Uint8Array.from(values.slice(start, start + 4), (byte) => byte.charCodeAt(0));
    const value = new DataView(bytes.buffer).getFloat32(0, true);
    return { worm: rows[row].textContent, cell: cells[column].textContent, value };
  };
  block.addEventListener("mousemove", (event) => {
    const { worm, cell, value } = cellAt(event);
    tip.textContent = `${cell}: ${Number.isNaN(value) ? "no nucleus" : Number(value.toPrecision(3))}\n${worm}`;
    tip.hidden = false;
    tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
    tip.style.top = `${event.clientY + 14}px`;
  });
  block.addEventListener("mouseleave", () => (tip.hidden = true));
  block.addEventListener("click", (event) => {
    const name = cellAt(event).worm;
    const worm = worms.find(({ dataset }) => dataset.name === name);
    if (!worm) return;
    filter.value = "";
    applyFilter();
    location.hash = worm.id;
  });
}
