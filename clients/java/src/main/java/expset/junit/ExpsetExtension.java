package expset.junit;

import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.ParameterContext;
import org.junit.jupiter.api.extension.ParameterResolver;

/**
 * Empties {@link ExpsetServer#shared} before each test, and gives it to parameters of that type.
 * Use it as {@code @ExtendWith(ExpsetExtension.class)}.
 */
public final class ExpsetExtension implements BeforeEachCallback, ParameterResolver {
  @Override
  public void beforeEach(ExtensionContext context) {
    ExpsetServer.shared().flush();
  }

  @Override
  public boolean supportsParameter(ParameterContext parameter, ExtensionContext context) {
    return parameter.getParameter().getType() == ExpsetServer.class;
  }

  @Override
  public ExpsetServer resolveParameter(ParameterContext parameter, ExtensionContext context) {
    return ExpsetServer.shared();
  }
}
