// Starts Swagger UI, in the theme that was chosen on the office page.
const isDark = localStorage.theme ? localStorage.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
document.documentElement.classList.toggle("dark-mode", isDark);

// `deepLinking` stays off: a deep link is a link inside a button, which a screen reader cannot use.
SwaggerUIBundle({ url: "openapi.json", dom_id: "#swagger-ui", showExtensions: true, showCommonExtensions: true });
