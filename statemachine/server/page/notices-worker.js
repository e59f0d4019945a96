// Opens the agent whose notification was clicked. It handles no request.

async function open({ page, address }) {
  const tabs = await clients.matchAll({ includeUncontrolled: true });
  const tab = tabs.find(({ url }) => url.split(/[?#]/)[0] === page);
  if (!tab) return clients.openWindow(page + address);
  tab.postMessage(address);
  return tab.focus();
}

addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(open(event.notification.data));
});
